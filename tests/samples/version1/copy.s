.version 1
.npu ethos-u55-128

.stream number=0 name="copy"
.payload header=434f503101000000071800000142101005000000050000000500000002000600  ; COP1

.op name="copy the frame"  ; kind=dma bytes=64 rows=1 planes=1 source=(region:0, address:0x0) target=(region:1, address:0x0)
  0x000000  SET_DMA0_DST_REGION      region=1 internal=0 dimensions=1d
  0x000004  SET_DMA0_LEN             value=64
  0x00000c  OP_DMA_START

  0x000010  OP_DMA_WAIT              outstanding=0
  0x000014  OP_STOP                  mask=0xffff
