# Builds firmware for the Corstone-300 that runs one model on the NPU and checks the result.
#
#     make MODEL=model.tflite NPU=ethos-u55-128
#     npusim boot build/firmware.elf
MODEL ?= ../../build/demo.tflite
NPU ?= ethos-u55-128
INFERENCES ?= 1
# How to wait for the NPU: sleep or poll.
WAIT ?= sleep
OUT ?= build
PYTHON ?= python3

CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m55 -mfloat-abi=soft -O2 -g -Wall -Wextra -Werror -I. -I$(OUT) -Wa,-I$(OUT)
CFLAGS += -DINFERENCES=$(INFERENCES) -DWAIT_UNTIL_DONE=npu_$(WAIT)_until_done
LDFLAGS = -T corstone300.ld -nostartfiles --specs=nano.specs --specs=nosys.specs -Wl,--gc-sections
SOURCES = main.c npu.c board.c startup.c model.S

$(OUT)/firmware.elf: $(SOURCES) npu.h board.h corstone300.ld $(OUT)/model.h
	$(CC) $(CFLAGS) $(SOURCES) $(LDFLAGS) -o $@

# It is made every time, since MODEL or NPU may have changed.
.PHONY: $(OUT)/model.h
$(OUT)/model.h:
	$(PYTHON) prepare.py "$(MODEL)" "$(NPU)" "$(OUT)"
