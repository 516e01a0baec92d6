// The sizes that the parts of the weight decoder share with each other and with the MAC array.
package npu_weight_pkg;
  /* verilator lint_off UNUSEDPARAM */  // each module uses only some
  localparam int WeightBits = 9;  // two's complement
  localparam int BeatWeights = 8;  // that the decoder gives at a time, with the first in the lowest bits
  localparam int BeatBits = BeatWeights * WeightBits;

  localparam int WindowBits = 128;  // of the stream, that the parser sees at a time
  localparam int Slots = 12;  // the most weights, and the most runs of zeros, in a chunk
  localparam int IndexQuotientBits = 5;
  localparam int RunQuotientBits = 4;
  localparam int RunRemainderBits = 3;

  // A weight, under a bit that is clear where a slice's leading run has no weight before it.
  localparam int SymbolBits = WeightBits + 1;
  localparam int RunBits = 24;  // of the length of a run of zeros, unless a module is told otherwise
  /* verilator lint_on UNUSEDPARAM */
endpackage
