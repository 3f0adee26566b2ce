#include "compat/fio/sizes.h"

#include <string.h>

#include "base/distribution.h"
#include "compat/fio/number.h"

enum {
    DEFAULT_BYTES = 4096
};

struct split {
    uint64_t bytes[LP_DISTRIBUTION_VALUES];
    double weights[LP_DISTRIBUTION_VALUES];
    size_t count;
};

static struct lp_label size_text(uint64_t bytes)
{
    return lp_units_exact_integer(bytes, LP_UNIT_BYTES);
}

static int parse_size(const struct lp_fio_value *value, const char *text, uint64_t *out,
                      struct lp_error *err)
{
    if (lp_fio_number_parse(text, value->kb_base, out, err) < 0)
        return lp_error_wrap(err, -EINVAL, "%s: %s", value->line->location, value->line->key);
    return *out ? 0 : lp_fio_invalid(value->line, err, "a request cannot be empty");
}

static struct lp_fio_sizes fixed(uint64_t bytes, const char *location)
{
    return (struct lp_fio_sizes){lp_node_scalar(size_text(bytes).text, location), bytes,
                                 (double)bytes};
}

static struct lp_fio_sizes weighted(const struct split *split, const char *location)
{
    if (split->count == 1)
        return fixed(split->bytes[0], location);
    struct lp_fio_sizes sizes = {lp_node_new(LP_NODE_MAP, location), UINT64_MAX, 0};
    struct lp_node *map = lp_node_put(sizes.node, "weighted", lp_node_new(LP_NODE_MAP, location));
    double total = 0;
    for (size_t i = 0; i < split->count; i++) {
        double weight = 0; /* A size may be listed twice. */
        for (size_t same = 0; same <= i; same++)
            weight += split->bytes[same] == split->bytes[i] ? split->weights[same] : 0;
        lp_node_put(map, size_text(split->bytes[i]).text,
                    lp_node_scalar(lp_units_exact(weight, LP_UNIT_COUNT).text, location));
        sizes.least_bytes = LP_MIN(sizes.least_bytes, split->bytes[i]);
        sizes.mean_bytes += (double)split->bytes[i] * split->weights[i];
        total += split->weights[i];
    }
    sizes.mean_bytes /= total;
    return sizes;
}

/* "SIZE/PERCENT", "SIZE/" or "SIZE". */
static int add_part(const struct lp_fio_value *value, char *part, struct split *split,
                    struct lp_error *err)
{
    if (split->count == LP_DISTRIBUTION_VALUES)
        return lp_fio_invalid(value->line, err, "more than %d sizes", LP_DISTRIBUTION_VALUES);
    int rc = parse_size(value, strsep(&part, "/"), &split->bytes[split->count], err);
    uint64_t percent = 0;
    if (rc == 0 && part && *part &&
        (lp_fio_number_parse(part, value->kb_base, &percent, err) < 0 || percent > 100))
        return lp_fio_invalid(value->line, err, "\"%s\" is not a number from 0 to 100", part);
    split->weights[split->count++] = (double)percent;
    return rc;
}

static int read_split(const struct lp_fio_value *value, struct lp_fio_sizes *out,
                      struct lp_error *err)
{
    LP_AUTO(lp_freep) char *text = lp_strdup(value->text);
    struct split split = {0};
    double left = 100;
    size_t blanks = 0;
    for (char *rest = text; rest && *rest;) {
        int rc = add_part(value, strsep(&rest, ":"), &split, err);
        if (rc < 0)
            return rc;
        left -= split.weights[split.count - 1];
        blanks += split.weights[split.count - 1] == 0;
    }
    if (left < 0)
        return lp_fio_invalid(value->line, err, "the shares add up to more than 100");
    for (size_t i = 0; i < split.count; i++)
        if (split.weights[i] == 0)
            split.weights[i] = left / (double)blanks;
    *out = weighted(&split, value->line->location);
    return 0;
}

static struct lp_fio_sizes uniform(uint64_t low, uint64_t high, const char *location)
{
    struct lp_node *map = lp_node_new(LP_NODE_MAP, location);
    struct lp_node *ends = lp_node_put(map, "uniform", lp_node_new(LP_NODE_LIST, location));
    lp_node_append(ends, lp_node_scalar(size_text(low).text, location));
    lp_node_append(ends, lp_node_scalar(size_text(high).text, location));
    return (struct lp_fio_sizes){map, low, (double)(low + high) / 2};
}

static int read_range(const struct lp_fio_value *value, struct lp_fio_sizes *out,
                      struct lp_error *err)
{
    LP_AUTO(lp_freep) char *text = lp_strdup(value->text);
    char *rest = text;
    uint64_t ends[2] = {0};
    int rc = parse_size(value, strsep(&rest, "-:"), &ends[0], err);
    if (rc == 0)
        rc = parse_size(value, rest ? rest : text, &ends[1], err);
    if (rc < 0)
        return rc;

    uint64_t low = LP_MIN(ends[0], ends[1]);
    uint64_t count = LP_MAX(ends[0], ends[1]) / low;
    if (low == 512 || low == 4096) { /* The steps of a uniform draw. */
        *out = uniform(low, low * count, value->line->location);
        return 0;
    }
    if (count > LP_DISTRIBUTION_VALUES)
        return lp_fio_invalid(value->line, err,
                              "a range of more than %d sizes must start at 512 or 4k",
                              LP_DISTRIBUTION_VALUES);
    struct split split = {0};
    for (; split.count < count; split.count++) {
        split.bytes[split.count] = low * (split.count + 1);
        split.weights[split.count] = 1;
    }
    *out = weighted(&split, value->line->location);
    return 0;
}

int lp_fio_sizes_read(const struct lp_fio_section *section, enum lp_fio_direction way,
                      struct lp_fio_sizes *out, struct lp_error *err)
{
    const struct lp_fio_value *split = lp_fio_paired(section, LP_FIO_BSSPLIT, way);
    const struct lp_fio_value *range = lp_fio_paired(section, LP_FIO_BSRANGE, way);
    const struct lp_fio_value *size = lp_fio_paired(section, LP_FIO_BS, way);
    if (split->line)
        return read_split(split, out, err);
    if (range->line)
        return read_range(range, out, err);
    if (size->line && size->number == 0)
        return lp_fio_invalid(size->line, err, "a request cannot be empty");
    *out = size->line ? fixed(size->number, size->line->location)
                      : fixed(DEFAULT_BYTES, section->header->location);
    return 0;
}
