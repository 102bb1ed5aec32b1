/* The C interface between gemmgate and a plug-in. Kernel authors use kernel.hpp instead.
 *
 * Every struct starts with its own size and only ever grows at the end, so a reader treats fields
 * past `struct_size` as zero. Strings and arrays that a plug-in returns live as long as it does.
 * All calls come from one thread. */
#ifndef GEMMGATE_ABI_H
#define GEMMGATE_ABI_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size): this is C. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A plug-in reports the lowest version that has all that it declares, because a program that is
 * older would drop the rest. Version 2 added the bias, the roundings, experts and `more_operands`.
 */
#define GEMMGATE_ABI_VERSION 2
#define GEMMGATE_ENTRY_SYMBOL "gemmgate_plugin_entry"

/* After anything but OK, `last_message` says why. */
enum {
  GEMMGATE_OK = 0,
  GEMMGATE_FAILED = 1, /* a reader takes any status that it does not know for this one */
  GEMMGATE_DECLINED = 2,
  GEMMGATE_DEADLOCKED = 3,    /* from `synchronize`: no thread of a kernel could go on */
  GEMMGATE_OUT_OF_MEMORY = 4, /* from `synchronize`: the back end ran out, and not the kernel */
  GEMMGATE_NEEDS_DEVICE = 5   /* from `dry_run`: the launcher cannot do without its work running */
};

enum {
  GEMMGATE_PROMISE_REPEATABLE = 1,      /* the same bits on every run */
  GEMMGATE_PROMISE_BATCH_INVARIANT = 2, /* the same bits for a row at any M */
  GEMMGATE_PROMISE_SPECIAL_CODES = 4,   /* NaN codes, and E8M0 0 and 255, are decoded */
  GEMMGATE_PROMISE_LARGE_OFFSETS = 8,   /* offsets past 32 bits work */
  GEMMGATE_PROMISE_CONCURRENT = 16,     /* calls on different streams may overlap */
  GEMMGATE_PROMISE_EMPTY_BATCH = 32,    /* M = 0 does nothing, and leaves no error */
  GEMMGATE_PROMISE_EXPERT_PARALLEL = 64 /* slots may have experts of other ranks */
};

enum { GEMMGATE_SLOTS_WEIGHTED = 1, GEMMGATE_SLOTS_SUMMED = 2, GEMMGATE_SLOTS_HAVE_INPUTS = 4 };

enum {
  GEMMGATE_OPERAND_A = 0,
  GEMMGATE_OPERAND_A_SCALE = 1,
  GEMMGATE_OPERAND_W = 2,
  GEMMGATE_OPERAND_W_SCALE = 3,
  GEMMGATE_OPERAND_W_REF = 4,
  GEMMGATE_OPERAND_COUNT = 5, /* of those in `operands`. The rest are in `more_operands`. */
  GEMMGATE_OPERAND_A_ZERO = 5,
  GEMMGATE_OPERAND_A_OFFSET = 6,
  GEMMGATE_OPERAND_A_GLOBAL = 7,
  GEMMGATE_OPERAND_W_ZERO = 8,
  GEMMGATE_OPERAND_W_OFFSET = 9,
  GEMMGATE_OPERAND_W_GLOBAL = 10,
  GEMMGATE_OPERAND_BIAS = 11,
  GEMMGATE_OPERAND_GROUP_ENDS = 12,
  GEMMGATE_OPERAND_TOPK_IDS = 13,
  GEMMGATE_OPERAND_TOPK_WEIGHTS = 14,
  GEMMGATE_OPERAND_SORTED_IDS = 15,
  GEMMGATE_OPERAND_SORTED_WEIGHTS = 16,
  GEMMGATE_OPERAND_EXPERT_IDS = 17,
  GEMMGATE_OPERAND_ROW_COUNTS = 18,
  GEMMGATE_OPERAND_END = 19
};

/* What a sanitizer should assume of a range of device memory. */
enum {
  GEMMGATE_MEMORY_DEFINED = 0,
  GEMMGATE_MEMORY_UNDEFINED = 1, /* may be written, and read only after that */
  GEMMGATE_MEMORY_READ_ONLY = 2,
  GEMMGATE_MEMORY_NO_ACCESS = 3
};

/* One launch. A buffer that the format or the kernel does not have is null. */
typedef struct gemmgate_call {
  uint64_t struct_size;
  int64_t m, n, k;
  int64_t lda, ldc; /* elements from one row of a, and of c, to the next */
  void* operands[GEMMGATE_OPERAND_COUNT];
  void* c;
  void* workspace;
  void* counters;
  uint64_t workspace_bytes, counters_bytes;
  void* stream;
  int64_t ldw; /* bytes from one row of w to the next */
  int64_t experts, top_k, padded_rows;
  void* more_operands[GEMMGATE_OPERAND_END - GEMMGATE_OPERAND_COUNT];
} gemmgate_call;

/* What a kernel declares about one of M, N and K. Its layout is frozen. */
typedef struct gemmgate_extent {
  int64_t min, max, multiple;
  int64_t tile;            /* 0: not declared */
  const int64_t* switches; /* sizes at which a dispatcher changes kernels */
  uint64_t switch_count;
} gemmgate_extent;

/* One kernel configuration. An empty string selects the weight format's default. */
typedef struct gemmgate_kernel {
  uint64_t struct_size;
  const char* name;
  const char* weights;
  const char* activations;
  const char* layout;
  const char* output;
  const char* accumulator;
  gemmgate_extent m, n, k;
  int64_t splits;
  int64_t stride_multiple; /* lda and ldc may be any multiple of this; 0: dense rows only */
  uint64_t promises;
  uint64_t repacked;              /* bit i: `repack` handles operand i */
  double tolerance;               /* a relative error allowed on purpose; 0: none */
  const char* const* environment; /* NAME=value, set before the plug-in is loaded */
  uint64_t environment_count;
  uint64_t has_scratch;    /* workspace and counters are allocated once, for `register_scratch` */
  uint64_t default_stream; /* the launcher takes no stream, and works on the null stream */
  int64_t alignment;       /* buffers may start at any multiple of this; 0: not declared */
  int64_t weight_stride_multiple; /* ldw may be any multiple of this; 0: dense rows only */
  int64_t binades;  /* how far below a column's largest MXFP4 scale it is exact; 0: not declared */
  const char* bias; /* its type; empty: it adds none */
  uint64_t rounds_before_bias;
  int64_t code_offset;
  const char* routing; /* the layout of its routing; empty: it has no experts */
  int64_t routing_tile;
  gemmgate_extent experts, top_k;
  uint64_t slots;
} gemmgate_kernel;

typedef struct gemmgate_device_info {
  uint64_t struct_size;
  const char* name;
  const char* driver;
  uint64_t is_emulator;
  uint64_t memory_bytes;
  uint64_t cache_bytes;         /* the last-level cache; 0: unknown */
  double peak_bytes_per_second; /* 0: unknown */
  const char* architecture; /* such as gfx942, without features; null or empty: not an AMD GPU */
  uint64_t hardware_arithmetic; /* matrix instructions round as on that GPU, and not as plain f32 */
} gemmgate_device_info;

/* One thing that a sanitizer saw. */
typedef struct gemmgate_finding {
  uint64_t struct_size;
  const char* kind; /* out-of-bounds, read-only, uninitialized, lds-race, global-race, deadlock */
  const char* message; /* one line, complete without the fields below */
  const char* kernel;
  const char* file;
  uint64_t line;
  uint32_t block[3], thread[3];
} gemmgate_finding;

enum {
  GEMMGATE_OPERATION_KERNEL = 0,
  GEMMGATE_OPERATION_MEMSET = 1,
  GEMMGATE_OPERATION_COPY = 2,
  GEMMGATE_OPERATION_OTHER = 3
};

/* One piece of work that a launcher queued. The fields after `kind` are for kernels. */
typedef struct gemmgate_operation {
  uint64_t struct_size;
  uint64_t kind;
  const char* kernel; /* as `list_kernels` names it; null if it lies in another library */
  uint32_t grid[3], block[3];
} gemmgate_operation;

/* Watches a dry run. A place is the address of an instruction in the plug-in's host code. */
typedef struct gemmgate_tracer {
  uint64_t struct_size;
  void* context;
  void (*operation)(void* context, const gemmgate_operation* operation);
  void (*branch)(void* context, uint64_t place);
  void (*comparison)(void* context, uint64_t place, int64_t left, int64_t right);
} gemmgate_tracer;

enum { GEMMGATE_PROBE_LINE = 0, GEMMGATE_PROBE_OUTCOME = 1, GEMMGATE_PROBE_MUTANT = 2 };

/* A probe's state starts as WATCHING. As the code runs, it falls to how far the probe has come from
 * its event: the line runs, the condition has the outcome, or the mutant would change a value. At 0
 * it has seen that, and rests. The caller may set the state between launches. */
#define GEMMGATE_PROBE_WATCHING (UINT64_MAX - 1)
#define GEMMGATE_MUTANT_IS_ON UINT64_MAX

/* A place in the user's code, in a build for coverage or with mutants. */
typedef struct gemmgate_probe {
  uint64_t struct_size;
  const char* file;
  const char* source; /* the file's text */
  const char* function;
  uint64_t on_device;
  uint64_t kind, line, column;
  const char* text; /* the outcome, or the mutant's change */
  uint64_t* state;  /* several probes may share it */
} gemmgate_probe;

/* Operations that take a stream are queued on it. Each returns a status. */
typedef struct gemmgate_device {
  uint64_t struct_size;
  /* Fails when the machine has no device for this back end. The caller sets `struct_size`, and no
   * more than that is written. */
  int (*describe)(gemmgate_device_info* info);

  int (*allocate)(uint64_t bytes, void** memory); /* aligned to 256 */
  int (*release)(void* memory);
  int (*pin)(void* host, uint64_t bytes);
  int (*unpin)(void* host);
  /* Either side may be host memory. */
  int (*copy)(void* to, const void* from, uint64_t bytes, void* stream);
  int (*copy_rows)(void* to, uint64_t to_pitch, const void* from, uint64_t from_pitch,
                   uint64_t row_bytes, uint64_t rows, void* stream);
  /* Bytes at even addresses get the low half of `word`, and the others the high half. */
  int (*fill)(void* memory, uint16_t word, uint64_t bytes, void* stream);
  /* These two lower *first, in device memory, to the offset of the first byte that differs. */
  int (*find_unfilled)(const void* memory, uint16_t word, uint64_t bytes, uint64_t* first,
                       void* stream);
  int (*find_difference)(const void* left, const void* right, uint64_t bytes, uint64_t* first,
                         void* stream);

  int (*create_stream)(void** stream); /* does not synchronize with the null stream */
  /* Waits for all streams, and reports any error that a launch left behind. */
  int (*synchronize)(void);
  /* Holds the stream back, so that work wrongly queued elsewhere overtakes it. */
  int (*delay)(uint64_t microseconds, void* stream);

  int (*create_event)(void** event);
  int (*record_event)(void* event, void* stream);
  int (*elapsed)(void* start, void* stop, double* microseconds);

  /* begin_capture declines on a device without graphs. A failed capture leaves no error behind. */
  int (*begin_capture)(void* stream);
  int (*end_capture)(void* stream, void** graph);
  int (*launch_graph)(void* graph, void* stream);
  int (*destroy_graph)(void* graph);

  /* The rest does nothing on a GPU. The operations above ignore marks, and leave them as they are.
   */
  int (*mark)(void* memory, uint64_t bytes, int state, const char* label, void* stream);
  int (*seed_schedule)(uint64_t seed); /* picks the order of blocks and waves from now on */
  /* These two report what has happened since they were last called. */
  int (*take_findings)(void (*visit)(void* context, const gemmgate_finding*), void* context);
  int (*take_launches)(void (*visit)(void* context, const char* kernel), void* context);
  /* Grows while launches get on, so that a slow one is not taken for a hung one. Any thread may
   * call it at any time. Null where that cannot be known. */
  uint64_t (*progress)(void);

  /* Sparse memory: addresses that fault until they are mapped, in whole pages. `reserve` declines
   * on a device that has none. `unreserve` frees what was mapped too. */
  int (*reserve)(uint64_t bytes, void** range, uint64_t* page_bytes);
  int (*map)(void* first_page, uint64_t bytes);
  int (*unreserve)(void* range);

  /* The next four are null on a GPU. While `on`, streams take turns, also in the middle of a
   * kernel. */
  int (*interleave_streams)(int on);
  /* What LDS and new device memory hold before they are written. It starts as 0xFF. */
  int (*set_unwritten_byte)(int byte);
  /* Whether the user's code has asked for the count of compute units in this process. */
  int (*compute_units_were_read)(void);
  /* Always in the same order, with those of one function together. */
  int (*list_probes)(void (*visit)(void* context, const gemmgate_probe*), void* context);

  /* Null on the emulator. The last delay ends so long from now, if it would last longer. */
  int (*cut_delay)(uint64_t microseconds);
} gemmgate_device;

typedef struct gemmgate_plugin {
  uint64_t struct_size;
  uint64_t abi_version;
  const char* backend; /* cpu, cuda or hip */
  const char* compiler;
  uint64_t sanitized; /* built with the emulator's sanitizer */
  const gemmgate_device* device;
  const char* (*last_message)(void);

  uint64_t kernel_count;
  const gemmgate_kernel* (*kernel)(uint64_t index);
  /* Sets workspace_bytes and counters_bytes from m, n and k. */
  int (*size_buffers)(uint64_t index, gemmgate_call* call);
  /* `host` holds the operands in host memory. The result lives until the next call. */
  int (*repack)(uint64_t index, int operand, const gemmgate_call* host, const void** data,
                uint64_t* bytes);
  int (*register_scratch)(uint64_t index, const gemmgate_call* call);
  int (*launch)(uint64_t index, const gemmgate_call* call);

  /* Calls the size functions and the launcher, and runs none of the work that they queue. The
   * sizes go into `call`. Its buffers must be device memory, of any size. */
  int (*dry_run)(uint64_t index, gemmgate_call* call, const gemmgate_tracer* tracer);
  /* Every kernel instantiation that was compiled from the user's sources. */
  int (*list_kernels)(void (*visit)(void* context, const char* kernel), void* context);
} gemmgate_plugin;

const gemmgate_plugin* gemmgate_plugin_entry(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size) */

#endif
