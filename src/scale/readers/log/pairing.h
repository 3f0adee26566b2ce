/* Pairs a log's entries with their exits, and makes a call of each pair.
 *
 * Lines pair when they have the same name, level and key. A second entry for an open call replaces
 * the first, whose exit is taken to be lost; should that exit come after all, the calls overlapped,
 * and those paired meanwhile are left out, since they may have crossed. */
#pragma once

#include "scale/readers/log/event.h"
#include "scale/readers/log/nesting.h"

/* Times by different clocks cannot be subtracted. */
enum lp_log_clock {
    LP_CLOCK_NONE,
    LP_CLOCK_WRITTEN,
    LP_CLOCK_ARRIVAL,
};

/* An event with its values read. */
struct lp_log_record {
    struct lp_log_event event;
    struct lp_log_prefix prefix;
    uint64_t line;
    enum lp_log_clock clock;
    int64_t ns;
    double stated_s; /* Where the event has a duration; NAN if that is not a time. */
    double scale;    /* Or NAN. */
};

/* Start from {.reading, .first = reading->calls->count}. */
struct lp_log_pairing {
    struct lp_timings_reading *reading;
    size_t first;
    struct lp_log_place *places; /* One for each call from `first` on. */
    size_t count;
    struct lp_interner threads;
    /* The rest is private. */
    struct lp_log_links *links;
    size_t link_count;
    uint32_t *last_ended; /* In each thread. */
    size_t thread_count;
    struct lp_interner slot_names;
    struct lp_log_slot *slots;
    size_t slot_count;
};

void lp_log_pairing_done(struct lp_log_pairing *pairing);
/* Gives the call that the entry or exit belongs to, numbered from `first`. */
uint32_t lp_log_pair(struct lp_log_pairing *pairing, const struct lp_log_record *record);
