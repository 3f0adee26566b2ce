/* One fuzz target for each parser that we wrote. A target takes any bytes, and aborts if a parser
 * breaks a promise; the sanitizers watch for the rest. No target opens a connection, or
 * writes outside its own files. tests/fuzz/run runs them. */
#pragma once

#include <assert.h>

#include "text/stream.h"

struct fuzz_target {
    const char *name; /* Also that of its folder in corpus/. */
    void (*run)(struct lp_slice bytes);
};

/* Each ends with a row that has no name. */
extern const struct fuzz_target fuzz_syntax_targets[], fuzz_wire_targets[], fuzz_format_targets[],
    fuzz_stage_targets[], fuzz_replay_targets[], fuzz_web_targets[], fuzz_http2_targets[],
    fuzz_disk_targets[];

/* NULL past the last. */
const struct fuzz_target *fuzz_target_at(size_t index);

/* A copy, followed by a NUL. */
struct lp_input fuzz_input(struct lp_slice bytes);
/* A copy as a C string, which ends at the first NUL. */
char *fuzz_text(struct lp_slice bytes);
/* The text inside the bytes, as a file of them would be read; false if there is none. */
bool fuzz_decode(struct lp_slice bytes, struct lp_input *out);
/* Takes from *rest the bytes before the next `mark`, and the mark. */
struct lp_slice fuzz_cut(struct lp_slice *rest, char mark);
/* A path that holds the bytes until the next call. */
const char *fuzz_file(struct lp_slice bytes);
/* Writes a file of that name in fuzz_folder(), and gives its path as a new string. */
char *fuzz_named_file(const char *name, struct lp_slice bytes);
/* A folder of this process's own, which goes when it ends. */
const char *fuzz_folder(void);
/* A position in the bytes that depends only on them, so that a finding can be replayed. */
size_t fuzz_position(struct lp_slice bytes);
