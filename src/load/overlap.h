/* Finds inputs of a merge that hold some of the same samples.
 *
 * Each input carries marks, which are hashes of its parts. It *has* a mark for every part that
 * another file may share, and *forbids* those that are too particular to be shared by chance.
 * Two inputs overlap if one has a mark that the other forbids. A merged result keeps each
 * input's marks, so that it can be merged again.
 *
 * These overlaps are found, each by what follows it:
 *
 * - A result and its copy or checkpoint: The run's id.
 * - A result and an `.hlog` exported from it, or from a merge of it: A comment in the log, or
 *   else equal histograms.
 * - A growing log or fio output, and an earlier copy: Their first intervals, or first status
 *   report, with samples.
 * - Two stretches of one log: An interval with the same start and samples: any that is too
 *   varied to recur by chance, or the first of a dated stretch.
 *
 * A merged result keeps the marks of every interval of its inputs, which take about 60 bytes
 * each. */
#pragma once

#include "base/interner.h"
#include "load/load.h"

enum lp_mark_role {
    LP_MARK_HAS = 1,
    LP_MARK_FORBIDS = 2,
    LP_MARK_BOTH = 3,
};

void lp_mark_add(struct lp_input_summary *input, enum lp_mark_role role, uint64_t hash);
/* Marks the samples as a part of a result, or else of a log. A log that was exported from a result
 * has the same histograms; between two results, or two logs, their times tell more. */
void lp_mark_samples(struct lp_input_summary *input, const struct lp_histogram *samples,
                     bool in_log);
/* The same for each interval of a row that is not from a log. */
void lp_mark_timeline(struct lp_input_summary *input, const struct lp_timeline *timeline);

uint64_t lp_hash_text(uint64_t hash, const char *text);
uint64_t lp_hash_samples(uint64_t hash, const struct lp_histogram *samples);
/* The hash that stands for all of the measurement with this id. */
uint64_t lp_hash_measurement(const char *id);
/* A low estimate of how unlikely, in bits, another run is to give the very same histogram. */
double lp_samples_bits(const struct lp_histogram *samples);

/* The marks of the inputs so far. A zeroed struct has none. */
struct lp_overlaps {
    struct lp_interner marks;
    size_t *owners; /* For each mark, its input's index in the merged list. */
    size_t count;
};

void lp_overlaps_done(struct lp_overlaps *overlaps);
/* Appends the inputs of one file to `merged`, unless one overlaps an input that is there. */
int lp_overlaps_add(struct lp_overlaps *overlaps, struct lp_inputs *merged,
                    const struct lp_inputs *inputs, struct lp_error *err);
