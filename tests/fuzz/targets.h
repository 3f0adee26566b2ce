/* One fuzz target for each parser that we wrote. A target takes any bytes, and aborts if a parser
 * breaks a promise; the sanitizers watch for the rest. docs/input.md says how to run them. */
#pragma once

#include <assert.h>

#include "syntax/stream.h"

struct fuzz_target {
    const char *name; /* Also that of its folder in corpus/. */
    void (*run)(struct lp_slice bytes);
};

/* Each ends with a row that has no name. */
extern const struct fuzz_target fuzz_syntax_targets[], fuzz_wire_targets[], fuzz_format_targets[];

/* NULL past the last. */
const struct fuzz_target *fuzz_target_at(size_t index);

/* A copy, followed by a NUL. */
struct lp_input fuzz_input(struct lp_slice bytes);
/* A path that holds the bytes until the next call. */
const char *fuzz_file(struct lp_slice bytes);
/* A position in the bytes that depends only on them, so that a finding can be replayed. */
size_t fuzz_position(struct lp_slice bytes);
