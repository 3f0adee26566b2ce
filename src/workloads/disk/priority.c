#include "workloads/disk/priority.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/units.h"

/* The kernel's layout of a priority. */
enum {
    LEVELS = 8,
    HINTS = 1024,
    HINT_SHIFT = 3,
    CLASS_SHIFT = 13,
    USUAL_LEVEL = 4,
};

static bool parse_below(const char *text, uint64_t end, uint64_t *out)
{
    struct lp_error unused;
    return !text || (lp_units_parse_integer(text, LP_UNIT_COUNT, out, &unused) == 0 && *out < end);
}

int lp_priority_parse(const char *text, uint16_t *out, struct lp_error *err)
{
    static const char *const classes[] = {"realtime", "best-effort", "idle"};
    LP_AUTO(lp_freep) char *copy = lp_strdup(text);
    char *rest = copy;
    const char *name = strsep(&rest, ".");
    size_t class = 0;
    while (class < LP_COUNT(classes) && strcmp(name, classes[class]) != 0)
        class += 1;
    uint64_t level = USUAL_LEVEL;
    uint64_t hint = 0;
    if (class == LP_COUNT(classes) || !parse_below(strsep(&rest, "."), LEVELS, &level) ||
        !parse_below(rest, HINTS, &hint))
        return lp_error_invalid(err,
                                "\"%s\" is not realtime, best-effort or idle, with or without a "
                                "level from .0 to .7",
                                text);
    *out = (uint16_t)((class + 1) << CLASS_SHIFT | hint << HINT_SHIFT | level);
    return 0;
}

static int parse_rule(char *text, struct lp_priority_rule *rule, struct lp_error *err)
{
    const char *op = strsep(&text, "/");
    const char *size = strsep(&text, "/");
    const char *percent = strsep(&text, "/");
    rule->for_reads = strcmp(op, "read") == 0 || strcmp(op, "any") == 0;
    rule->for_writes = strcmp(op, "write") == 0 || strcmp(op, "any") == 0;
    uint64_t share = 0;
    if (!text || !(rule->for_reads || rule->for_writes) || !parse_below(percent, 101, &share))
        return lp_error_invalid(err, "expected OP/SIZE/PERCENT/PRIORITY, such as "
                                     "read/any/20/realtime.0, with colons between");
    uint64_t bytes = 0;
    if (strcmp(size, "any") != 0 && lp_units_parse_integer(size, LP_UNIT_BYTES, &bytes, err) < 0)
        return -EINVAL;
    rule->size_bytes = (uint32_t)LP_MIN(bytes, UINT32_MAX);
    rule->share = (double)share / 100;
    return lp_priority_parse(text, &rule->priority, err);
}

int lp_priorities_parse_rules(const char *text, struct lp_priorities *out, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *copy = lp_strdup(text);
    for (char *rest = copy; rest;) {
        if (out->rule_count == LP_PRIORITY_RULES_MAX)
            return lp_error_invalid(err, "there are more than %d parts", LP_PRIORITY_RULES_MAX);
        int rc = parse_rule(strsep(&rest, ":"), &out->rules[out->rule_count++], err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

uint16_t lp_priorities_draw(const struct lp_priorities *priorities, bool writes,
                            uint32_t size_bytes, struct lp_random *random)
{
    double draw = lp_random_fraction(random);
    for (uint32_t i = 0; i < priorities->rule_count; i++) {
        const struct lp_priority_rule *rule = &priorities->rules[i];
        if (!(writes ? rule->for_writes : rule->for_reads) ||
            (rule->size_bytes && rule->size_bytes != size_bytes))
            continue;
        draw -= rule->share;
        if (draw < 0)
            return rule->priority;
    }
    return priorities->usual;
}
