#include "scale/readers/google_benchmark_name.h"

#include "base/memory.h"
#include "text/number.h"

static bool is_setting(struct lp_slice part)
{
    static const char *const settings[] = {
        "repeats:",    "iterations:",  "min_time:",       "real_time",
        "manual_time", "process_time", "min_warmup_time:"};
    for (size_t i = 0; i < LP_COUNT(settings); i++)
        if (lp_slice_starts(part, settings[i]))
            return true;
    return false;
}

static bool read_argument(struct lp_slice part, struct lp_benchmark_argument *out)
{
    const char *colon = memrchr(part.data, ':', part.size);
    *out = (struct lp_benchmark_argument){
        part, {part.data, colon ? (size_t)(colon - part.data) : 0}, 0};
    struct lp_slice number = lp_slice_after(part, colon ? out->label.size + 1 : 0);
    size_t taken = lp_number_scan(number, &out->value);
    /* Releases up to 1.1 wrote 8192 as "8k". */
    static const char prefixes[] = {'k', 'M', 'G'};
    const char *prefix = taken > 0 && taken + 1 == number.size
                             ? memchr(prefixes, number.data[taken], sizeof(prefixes))
                             : NULL;
    if (prefix)
        out->value *= (double)(1U << 10 * (prefix - prefixes + 1));
    return prefix || (taken > 0 && taken == number.size);
}

struct lp_benchmark_name lp_benchmark_name_split(struct lp_slice name)
{
    struct lp_benchmark_name split = {.family = name};
    size_t end = name.size;
    struct lp_benchmark_argument backwards[LP_BENCHMARK_ARGUMENTS_MAX];
    for (const char *slash;
         split.count < LP_BENCHMARK_ARGUMENTS_MAX && (slash = memrchr(name.data, '/', end));) {
        size_t start = (size_t)(slash - name.data) + 1;
        const struct lp_slice part = {slash + 1, end - start};
        if (!is_setting(part) && !read_argument(part, &backwards[split.count]))
            break;
        split.count += !is_setting(part);
        end = start - 1;
    }
    split.family.size = end;
    for (size_t i = 0; i < split.count; i++)
        split.arguments[i] = backwards[split.count - 1 - i];
    return split;
}

int lp_benchmark_name_find(const struct lp_benchmark_name *name, const char *label)
{
    for (size_t i = 0; i < name->count; i++) {
        char positional[32];
        snprintf(positional, sizeof(positional), "arg%zu", i + 1);
        if (lp_slice_is(name->arguments[i].label, label) || strcmp(positional, label) == 0)
            return (int)i;
    }
    return -1;
}

char *lp_benchmark_name_join(const struct lp_benchmark_name *name, uint32_t kept)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    fwrite(name->family.data, 1, name->family.size, out);
    for (size_t i = 0; i < name->count; i++)
        if (kept & 1U << i)
            fprintf(out, "/%.*s", LP_SLICE_ARGUMENTS(name->arguments[i].text));
    fclose(out);
    return text;
}

bool lp_benchmark_name_is_aggregate(struct lp_slice name)
{
    static const char *const endings[] = {"_mean", "_median", "_stddev", "_cv", "_BigO", "_RMS"};
    for (size_t i = 0; i < LP_COUNT(endings); i++) {
        size_t size = strlen(endings[i]);
        if (name.size > size && lp_slice_is(lp_slice_after(name, name.size - size), endings[i]))
            return true;
    }
    return false;
}
