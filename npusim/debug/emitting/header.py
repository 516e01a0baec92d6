"""The C header that declares a model's array, and says what the model needs."""

import textwrap

from npudriver.isa.registers import ALIGNMENT
from npusim.debug.emitting.needs import Needs
from npusim.support.c_array import c_text, section_macro

_COMMENT_COLUMNS = 100


def header_of(name: str, title: str, needs: Needs) -> str:
    """`name` is the array's, and in capitals it starts each macro."""
    prefix = name.upper()
    warnings = [f"Warning: {warning}." for warning in (*needs.obstacles, *needs.warnings)]
    calls = " && \\\n     ".join(f"(resolver).{method}() == kTfLiteOk" for method in needs.resolver.methods)
    return f"""\
{_comment(title, *warnings)}
#ifndef {prefix}_H
#define {prefix}_H

#define {prefix}_SIZE {needs.model_bytes}

/* The tensor arena for TFLite Micro on a 32-bit Cortex-M, with the interpreter's own records. */
#define {prefix}_ARENA_SIZE {needs.arena.size}

/* The fast memory to give to ethosu_init(). It is apart from the arena, and 0 if the model uses none. */
#define {prefix}_FAST_MEMORY_SIZE {needs.fast_bytes}

/* For tflite::MicroResourceVariables::Create(), unless it is 0. */
#define {prefix}_RESOURCE_VARIABLES {needs.resource_count}

/* For a tflite::MicroMutableOpResolver. The second is true if the resolver took all of TFLite Micro's own kernels. */
#define {prefix}_OPERATORS {needs.resolver.size}
#define {prefix}_ADD_OPERATORS(resolver) \\
    ({calls or "(void)(resolver), true"})

#ifdef __cplusplus
extern "C" {{
#endif

/* Aligned to {ALIGNMENT} bytes. To choose its section, compile the .c file with -D{section_macro(name)}='".name"'. */
extern const unsigned char {name}[{prefix}_SIZE];

#ifdef __cplusplus
}}
#endif

#endif
"""


def _comment(*paragraphs: str) -> str:
    lines = (line for paragraph in paragraphs for line in textwrap.wrap(c_text(paragraph), _COMMENT_COLUMNS))
    return "/* " + "\n * ".join(lines) + " */"
