#include "text/format.h"

static bool holds(const struct lp_file_format *format, enum lp_content content)
{
    const bool has_reader[] = {
        [LP_CONTENT_PLAN] = format->read_plan != NULL,
        [LP_CONTENT_LOAD] = format->read_load != NULL,
        [LP_CONTENT_METRICS] = format->read_metrics != NULL,
        [LP_CONTENT_TIMINGS] = format->read_timings != NULL,
        [LP_CONTENT_SPANS] = format->read_spans != NULL,
        [LP_CONTENT_TASKS] = format->read_tasks != NULL,
    };
    return has_reader[content];
}

const struct lp_file_format *lp_file_format_sniff(enum lp_content content,
                                                  const struct lp_file_format_sample *sample)
{
    for (const struct lp_file_format *const *row = lp_file_formats; *row; row++)
        if (holds(*row, content) && (!(*row)->sniff || (*row)->sniff(sample)))
            return *row;
    return NULL;
}

const struct lp_file_format *lp_file_format_sniff_input(enum lp_content content,
                                                        const struct lp_input *input)
{
    const struct lp_file_format_sample sample = {.name = input->name,
                                                 .text = {input->data, input->size}};
    return lp_file_format_sniff(content, &sample);
}

int lp_file_format_find(enum lp_content content, const char *name,
                        const struct lp_file_format **out, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *names = NULL;
    for (const struct lp_file_format *const *row = lp_file_formats; *row; row++) {
        if (!holds(*row, content))
            continue;
        if (strcmp((*row)->name, name) == 0) {
            *out = *row;
            return 0;
        }
        LP_AUTO(lp_freep) char *before = names;
        names = lp_format("%s%s%s", before ? before : "", before ? ", " : "", (*row)->name);
    }
    return lp_error_invalid(err, "\"%s\" is not one of %s", name, names);
}
