#include "board.h"

#include <stdio.h>

#define UART_DATA REGISTER(0x59303000)
#define UART_STATE REGISTER(0x59303004)
#define UART_CONTROL REGISTER(0x59303008)
#define UART_DIVISOR REGISTER(0x59303010)
#define NVIC_ENABLE 0xE000E100u

enum { SENDING = 1, RECEIVING = 2 }; /* in UART_STATE the buffer is full, and in UART_CONTROL it is on */
enum { CLOCK = 32000000, BAUD = 115200 };

void board_init(void)
{
    UART_DIVISOR = CLOCK / BAUD;
    UART_CONTROL = SENDING | RECEIVING;
    setvbuf(stdout, NULL, _IONBF, 0);
}

void board_enable_interrupt(int number)
{
    REGISTER(NVIC_ENABLE + 4 * (number / 32)) = 1u << number % 32;
}

void board_set_adapter(uint32_t adapter, adapter_settings settings)
{
    REGISTER(adapter + 0x00) = settings.max_reads;
    REGISTER(adapter + 0x04) = settings.max_writes;
    REGISTER(adapter + 0x0C) = settings.read_latency;
    REGISTER(adapter + 0x10) = settings.write_latency;
    REGISTER(adapter + 0x14) = settings.pulse_on;
    REGISTER(adapter + 0x18) = settings.pulse_off;
    REGISTER(adapter + 0x1C) = settings.bandwidth_cap;
    REGISTER(adapter + 0x28) = 1; /* the mode that keeps transfers in order */
}

/* The C library calls the next three. */

int _write(int file, const char *text, int length)
{
    (void)file;
    for (int index = 0; index < length; index++) {
        while (UART_STATE & SENDING) {
        }
        UART_DATA = (unsigned char)text[index];
    }
    return length;
}

int _read(int file, char *text, int length)
{
    (void)file;
    (void)length;
    while (!(UART_STATE & RECEIVING)) {
    }
    text[0] = (char)UART_DATA;
    return 1;
}

/* Arm's applications end like this, so npusim and Arm's FVP both understand it. */
void _exit(int status)
{
    printf("Application exit code: %d.\n\x04\nEXITTHESIM\n", status);
    for (;;) {
    }
}
