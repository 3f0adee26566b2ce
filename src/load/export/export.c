#include "load/export/export.h"

#include <stdlib.h>
#include <string.h>

#include "load/load.h"
#include "report/view/words.h"

static const struct lp_exporter *const exporters[] = {&lp_exporter_hlog, &lp_exporter_hgrm};

const struct lp_exporter *lp_exporter_find(const char *name)
{
    for (size_t i = 0; i < LP_COUNT(exporters); i++)
        if (strcmp(exporters[i]->name, name) == 0)
            return exporters[i];
    return NULL;
}

/* As in a URL, so that names that differ keep tags that differ. */
static void put_escaped(FILE *out, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        fprintf(out, *at <= ' ' || *at > '~' || *at == ',' || *at == '%' ? "%%%02X" : "%c", *at);
}

static char *tag_of(const struct lp_load *load, const struct lp_step *step,
                    const struct lp_row *row)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase tag = {0};
    FILE *out = lp_phrase_open(&tag);
    put_escaped(out, row->name);
    if (strcmp(row->op, "unknown") != 0) {
        fputc('.', out);
        put_escaped(out, row->op);
    }
    for (size_t i = 0; i < load->varied_count; i++) {
        fputc('.', out);
        put_escaped(out, step->values[i].text);
    }
    return lp_strdup(lp_phrase_text(&tag));
}

static struct lp_export_series *find(const struct lp_export *export, const char *tag)
{
    for (size_t i = 0; i < export->count; i++)
        if (strcmp(export->series[i].tag, tag) == 0)
            return &export->series[i];
    return NULL;
}

static void add_step(struct lp_export *export, const struct lp_load *load,
                     const struct lp_step *step)
{
    for (size_t i = 0; i < step->row_count; i++) {
        const struct lp_row *row = &step->rows[i];
        LP_AUTO(lp_freep) char *tag = tag_of(load, step, row);
        struct lp_export_series *series = find(export, tag);
        if (!series) {
            series = LP_APPEND(export->series, export->count);
            series->tag = LP_TAKE(tag);
        }
        *LP_APPEND(series->items, series->count) =
            (struct lp_export_series_item){row, lp_row_active_s(step, row)};
    }
}

static int keep_only(struct lp_export *export, const char *tag, struct lp_error *err)
{
    struct lp_export_series *series = find(export, tag);
    if (!series) {
        lp_error_write(err, 0, "--tag: \"%s\" is not one of %s", tag, export->series[0].tag);
        for (size_t i = 1; i < export->count; i++)
            lp_error_write(err, 0, "%s, %s", err->text, export->series[i].tag);
        return -EINVAL;
    }
    const struct lp_export_series kept = LP_MOVE(*series);
    lp_export_done(export);
    *LP_APPEND(export->series, export->count) = kept;
    return 0;
}

int lp_export_gather(const struct lp_result *results, size_t count, const char *tag,
                     struct lp_export *export, struct lp_error *err)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < lp_load_of(&results[i])->step_count; j++)
            add_step(export, lp_load_of(&results[i]), &lp_load_of(&results[i])->steps[j]);
    if (export->count == 0)
        return lp_error_invalid(err, "nothing was measured, so there is no histogram to write");
    return tag ? keep_only(export, tag, err) : 0;
}

void lp_export_done(struct lp_export *export)
{
    for (size_t i = 0; i < export->count; i++) {
        free(export->series[i].tag);
        free(export->series[i].items);
    }
    free(export->series);
    *export = (struct lp_export){0};
}
