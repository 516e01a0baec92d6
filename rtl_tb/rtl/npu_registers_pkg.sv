// The host's registers that this core has: their offsets, the PMU's events, and the registers that have several fields.
// test_constants.py holds all of this file equal to npudriver.isa, by name.
package npu_registers_pkg;
  /* verilator lint_off UNUSEDPARAM */  // each module uses only some
  // Of a numbered register, only the first is here. QBASE, BASEP and PMCCNTR have a high word after the low one.
  localparam logic [11:0] Id = 12'h000;
  localparam logic [11:0] Status = 12'h004;
  localparam logic [11:0] Cmd = 12'h008;
  localparam logic [11:0] Reset = 12'h00c;
  localparam logic [11:0] Qbase = 12'h010;
  localparam logic [11:0] Qread = 12'h018;
  localparam logic [11:0] Qconfig = 12'h01c;
  localparam logic [11:0] Qsize = 12'h020;
  localparam logic [11:0] Prot = 12'h024;
  localparam logic [11:0] Config = 12'h028;
  localparam logic [11:0] Regioncfg = 12'h03c;
  localparam logic [11:0] AxiLimit0 = 12'h040;
  localparam logic [11:0] Basep0 = 12'h080;
  localparam logic [11:0] Pmcr = 12'h180;
  localparam logic [11:0] Pmcntenset = 12'h184;
  localparam logic [11:0] Pmcntenclr = 12'h188;
  localparam logic [11:0] Pmccntr = 12'h1a0;
  localparam logic [11:0] PmccntrCfg = 12'h1a8;
  localparam logic [11:0] Pmevcntr0 = 12'h300;
  localparam logic [11:0] Pmevtyper0 = 12'h380;

  localparam logic [9:0] NoEvent = 10'd0;
  localparam logic [9:0] Cycle = 10'd17;
  localparam logic [9:0] NpuIdle = 10'd32;
  localparam logic [9:0] NpuActive = 10'd35;
  localparam logic [9:0] Axi0RdTransAccepted = 10'd128;
  localparam logic [9:0] Axi0RdTransCompleted = 10'd129;
  localparam logic [9:0] Axi0RdDataBeatReceived = 10'd130;
  localparam logic [9:0] Axi0WrTransAccepted = 10'd132;
  localparam logic [9:0] Axi0WrDataBeatWritten = 10'd135;
  localparam logic [9:0] Axi1RdTransAccepted = 10'd384;
  localparam logic [9:0] Axi1RdTransCompleted = 10'd385;
  localparam logic [9:0] Axi1RdDataBeatReceived = 10'd386;
  localparam logic [9:0] Axi1WrTransAccepted = 10'd388;
  localparam logic [9:0] Axi1WrDataBeatWritten = 10'd391;

  localparam int CycleCounterBit = 31;  // in PMCNTENSET and PMCNTENCLR, where bit n is event counter n
  /* verilator lint_on UNUSEDPARAM */
endpackage

typedef struct packed {
  logic [15:0] irq_history;
  logic [3:0]  faulting_channel;
  logic        faulting_port;
  logic [2:0]  reserved0;
  logic        weight_fault;
  logic        pmu_irq;
  logic        end_of_stream;
  logic        parse_error;
  logic        resetting;
  logic        bus_abort;
  logic        irq_raised;
  logic        running;
} status_t;

typedef struct packed {
  logic [15:0] clear_irq_history;
  logic [10:0] reserved0;
  logic        stop;
  logic        power_gating;
  logic        clock_gating;
  logic        clear_irq;
  logic        run;
} cmd_t;

typedef struct packed {
  logic [2:0] reserved3;
  logic [4:0] writes_m1;
  logic [1:0] reserved2;
  logic [5:0] reads_m1;
  logic [7:0] reserved1;
  logic [3:0] memory_type;
  logic [1:0] reserved0;
  logic [1:0] max_beats;
} axi_limit_t;

typedef struct packed {
  logic [15:0] reserved1;
  logic [4:0]  counters;
  logic [6:0]  reserved0;
  logic        mask;          // count only as OP_PMU_MASK says
  logic        reset_cycles;
  logic        reset_events;
  logic        enable;
} pmcr_t;

typedef struct packed {
  logic [5:0] reserved1;
  logic [9:0] stop_event;
  logic [5:0] reserved0;
  logic [9:0] start_event;
} pmccntr_cfg_t;
