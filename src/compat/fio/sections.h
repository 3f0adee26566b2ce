/* A fio job file as its job sections: includes read, variables filled in, [global] inherited and
 * each value parsed. Options that are not translated are refused or warned about here. */
#pragma once

#include "base/node.h"
#include "compat/fio/options.h"
#include "result/result.h"
#include "text/input.h"

enum lp_fio_direction {
    LP_FIO_READS,
    LP_FIO_WRITES,
};

/* All zero if the option was not given. */
struct lp_fio_value {
    const struct lp_node *line; /* Its key is the option as it was spelled. */
    const char *text;
    uint64_t number; /* Bytes, nanoseconds, a count, a flag or the index of a choice. */
    bool is_percent;
    uint64_t kb_base; /* For the numbers inside a text. */
};

struct lp_fio_section {
    const struct lp_node *header;  /* Its key is the section's name. */
    const struct lp_node *options; /* Its own lines as they were typed, in a map. */
    const char *percentile_list;   /* Or NULL. */
    /* `buffered` is kept as `direct`, and `rwmixwrite` as `rwmixread`. */
    struct lp_fio_value values[LP_FIO_ID_COUNT];
    struct lp_fio_value write_values[LP_FIO_ID_COUNT]; /* Of paired options. */
};

struct lp_fio_sections {
    struct lp_node *lines;   /* Owns all that the values point to. */
    struct lp_node *options; /* Owns each section's; the first has those of all global ones. */
    struct lp_fio_section global;
    struct lp_fio_section *items; /* At least one. */
    size_t count;
};

/* The name of a global section that forgets those before it. No job file can spell it. */
#define LP_FIO_FRESH_GLOBAL "global\n"

/* A job file's lines, as in text/ini.h, with the includes and the variables filled in. */
int lp_fio_lines_read(const struct lp_input *input, struct lp_node **out,
                      struct lp_warnings *warnings, struct lp_error *err);
/* Fills in the variables of one line from elsewhere. */
int lp_fio_lines_expand(struct lp_node *line, struct lp_warnings *warnings, struct lp_error *err);
bool lp_fio_lines_is_global(const struct lp_node *header);

/* Takes the lines over, even on an error. */
int lp_fio_sections_read(struct lp_node *list, struct lp_fio_sections *out,
                         struct lp_warnings *warnings, struct lp_error *err);
void lp_fio_sections_done(struct lp_fio_sections *sections);

static inline uint64_t lp_fio_number(const struct lp_fio_section *section, enum lp_fio_id id)
{
    return section->values[id].number;
}

static inline const struct lp_fio_value *lp_fio_paired(const struct lp_fio_section *section,
                                                       enum lp_fio_id id, enum lp_fio_direction way)
{
    return way == LP_FIO_WRITES ? &section->write_values[id] : &section->values[id];
}

/* Whether a flag that is on by default still is. */
static inline bool lp_fio_is_left_on(const struct lp_fio_section *section, enum lp_fio_id id)
{
    return !section->values[id].line || section->values[id].number;
}

/* The line that gave the option, or else the section's header. */
static inline const struct lp_node *lp_fio_line(const struct lp_fio_section *section,
                                                enum lp_fio_id id)
{
    return section->values[id].line ? section->values[id].line : section->header;
}

/* Sets "PLACE: OPTION: MESSAGE" and gives -EINVAL. */
#define lp_fio_invalid(line, err, ...)                                                             \
    (lp_error_write((err), 0, __VA_ARGS__),                                                        \
     lp_error_wrap((err), -EINVAL, "%s: %s", (line)->location, (line)->key))
