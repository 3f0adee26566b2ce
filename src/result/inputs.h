/* The files that a result was made from, and what became of each record in them. */
#pragma once

#include "base/reasons.h"
#include "result/fields.h"

struct lp_input_summary {
    char *name;
    char *format;  /* "longpole", "hlog" or "fio" */
    char *id;      /* The same for the same measurement, whatever its file is called. */
    char *latency; /* What the samples were taken to be; NULL for longpole's own. */
    uint64_t used;
    struct lp_reasons reasons; /* Why the other records were left out. Places are not saved. */
    char **marks; /* By which `merge` knows its parts in another file; see load/overlap.h. */
    size_t mark_count;
};

struct lp_inputs {
    struct lp_input_summary *items;
    size_t count;
};

/* Of one summary. The second is for a kind of result that is never merged, so needs no ids. */
extern const struct lp_json_field lp_input_fields[], lp_input_fields_optional_id[];

void lp_inputs_done(struct lp_inputs *inputs);
void lp_inputs_add_copy(struct lp_inputs *inputs, const struct lp_input_summary *summary);
