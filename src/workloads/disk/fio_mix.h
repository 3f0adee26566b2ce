/* The order of reads and writes that fio draws for a seed. A job with syncs needs the very same,
 * since what a sync costs depends on what came before it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct lp_fio_mix {
    uint32_t words[3];
    uint32_t read_percent;
    bool writes;          /* The last choice. */
    uint64_t least_count; /* Of that kind, before the next draw. */
    uint64_t counts[2];   /* Reads and writes that were sent. */
};

/* `clone` counts all of a run's, from 1. */
void lp_fio_mix_init(struct lp_fio_mix *mix, uint32_t seed, uint32_t clone, double read_share);
void lp_fio_mix_note_sent(struct lp_fio_mix *mix, bool writes);
/* Whether the next request is a write. */
bool lp_fio_mix_next(struct lp_fio_mix *mix);
