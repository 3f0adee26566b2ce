/* Which file a clone of a fio section works on, and which part of it. Files and devices are looked
 * at for their sizes, and never opened. */
#pragma once

#include "compat/fio/sections.h"

struct lp_fio_file {
    char *path;    /* As fio would name it. */
    char *storage; /* Its directory, or the device. */
    char *name;    /* For the key `file`; NULL if any scratch file will do. */
    const struct lp_node *line;
    bool exists;
    uint64_t offset_bytes, data_bytes;
    uint64_t pass_bytes; /* What one pass transfers. */
};

/* What the files of one section are worked out from. */
struct lp_fio_layout {
    const struct lp_fio_section *section;
    uint64_t least_bytes;    /* Of a request. */
    uint32_t file_count;     /* Of each clone. */
    struct lp_node *planned; /* A map, added to: the size that earlier sections give each path. */
};

int lp_fio_files_count(const struct lp_fio_section *section, uint32_t *out, struct lp_error *err);
/* Fills in a zeroed *file, which the caller releases even after an error. */
int lp_fio_file_find(const struct lp_fio_layout *layout, uint32_t clone, uint32_t index,
                     struct lp_fio_file *file, struct lp_error *err);
void lp_fio_file_done(struct lp_fio_file *file);

/* The part of a count that goes to one of a clone's files; the first get the remainder. */
static inline uint64_t lp_fio_files_deal(const struct lp_fio_layout *layout, uint64_t count,
                                         uint32_t index)
{
    return count / layout->file_count + (index < count % layout->file_count);
}
