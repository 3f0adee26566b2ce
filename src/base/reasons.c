#include "base/reasons.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static struct lp_reason *find(const struct lp_reasons *reasons, const char *name)
{
    for (size_t i = 0; i < reasons->count; i++)
        if (strcmp(reasons->items[i].name, name) == 0)
            return &reasons->items[i];
    return NULL;
}

void lp_reasons_add(struct lp_reasons *reasons, const char *name, uint64_t count,
                    const char *first_location)
{
    struct lp_reason *reason = find(reasons, name);
    if (reason)
        reason->count += count;
    else if (count > 0)
        *LP_APPEND(reasons->items, reasons->count) = (struct lp_reason){
            .name = lp_strdup(name), .count = count, .first_location = lp_strdup(first_location)};
}

void lp_reasons_count(struct lp_reasons *reasons, const char *name, const char *file, uint64_t line)
{
    struct lp_reason *reason = find(reasons, name);
    if (reason) {
        reason->count++;
        return;
    }
    LP_AUTO(lp_freep) char *location = file && line ? lp_format("%s:%" PRIu64, file, line) : NULL;
    lp_reasons_add(reasons, name, 1, location ? location : file);
}

void lp_reasons_merge(struct lp_reasons *into, const struct lp_reasons *from)
{
    for (size_t i = 0; i < from->count; i++)
        lp_reasons_add(into, from->items[i].name, from->items[i].count,
                       from->items[i].first_location);
}

uint64_t lp_reasons_get(const struct lp_reasons *reasons, const char *name)
{
    const struct lp_reason *reason = find(reasons, name);
    return reason ? reason->count : 0;
}

uint64_t lp_reasons_total(const struct lp_reasons *reasons)
{
    uint64_t total = 0;
    for (size_t i = 0; i < reasons->count; i++)
        total += reasons->items[i].count;
    return total;
}

char *lp_reasons_describe(const struct lp_reasons *reasons)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    for (size_t i = 0; i < reasons->count; i++) {
        const struct lp_reason *reason = &reasons->items[i];
        fprintf(out, "%s%" PRIu64 " ", i > 0 ? ", " : "", reason->count);
        for (const char *c = reason->name; *c; c++)
            fputc(*c == '_' ? ' ' : *c, out);
        if (reason->first_location)
            fprintf(out, " (%sat %s)", reason->count > 1 ? "first " : "", reason->first_location);
    }
    fclose(out);
    return text;
}

void lp_reasons_done(struct lp_reasons *reasons)
{
    for (size_t i = 0; i < reasons->count; i++) {
        free(reasons->items[i].name);
        free(reasons->items[i].first_location);
    }
    free(reasons->items);
    *reasons = (struct lp_reasons){0};
}
