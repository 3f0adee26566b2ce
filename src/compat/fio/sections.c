#include "compat/fio/sections.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "compat/fio/lines.h"
#include "compat/fio/number.h"
#include "plan/plan.h"

void lp_fio_sections_done(struct lp_fio_sections *sections)
{
    lp_node_free(sections->lines);
    free(sections->items);
    *sections = (struct lp_fio_sections){0};
}

static int parse_choice(const struct lp_fio_option *option, struct lp_fio_value *value,
                        struct lp_error *err)
{
    const char *choices = option->kind == LP_FIO_FLAG ? "0 1" : option->values;
    int index = lp_fio_options_index(choices, value->text);
    if (index < 0)
        return lp_error_invalid(err, "%s is not supported; the choices are: %s", value->text,
                                choices);
    value->number = (uint64_t)index;
    return 0;
}

static int parse_extent(struct lp_fio_value *value, struct lp_error *err)
{
    size_t length = strlen(value->text);
    value->is_percent = value->text[length - 1] == '%';
    LP_AUTO(lp_freep) char *digits = lp_strndup(value->text, length - value->is_percent);
    int rc = lp_fio_number_parse(digits, value->kb_base, &value->number, err);
    if (rc == 0 && value->is_percent && value->number > 100)
        return lp_error_invalid(err, "%s is above 100%%", value->text);
    return rc;
}

static int parse(const struct lp_fio_option *option, struct lp_fio_value *value,
                 struct lp_error *err)
{
    switch (option->kind) {
    case LP_FIO_CHOICE:
    case LP_FIO_FLAG:
        return parse_choice(option, value, err);
    case LP_FIO_NUMBER:
        return lp_fio_number_parse(value->text, value->kb_base, &value->number, err);
    case LP_FIO_EXTENT:
        return parse_extent(value, err);
    case LP_FIO_SECONDS:
        return lp_fio_number_parse_time(value->text, LP_S, &value->number, err);
    case LP_FIO_MICROSECONDS:
        return lp_fio_number_parse_time(value->text, LP_US, &value->number, err);
    case LP_FIO_TEXT:
        break;
    }
    return 0;
}

/* An empty half of a pair leaves what was inherited. */
static int set(const struct lp_fio_option *option, struct lp_fio_value value,
               struct lp_fio_value *out, struct lp_error *err)
{
    if (!*value.text)
        return 0;
    if (parse(option, &value, err) < 0)
        return lp_error_wrap(err, -EINVAL, "%s: %s", value.line->location, value.line->key);
    *out = value;
    return 0;
}

/* Cuts the line's text into its parts. A third part would be for trims. */
static int set_pair(struct lp_fio_section *section, enum lp_fio_id id, struct lp_node *line,
                    struct lp_fio_value value, struct lp_error *err)
{
    const char *separators = lp_fio_options[id].kind == LP_FIO_NUMBER ? ",:" : ",";
    char *rest = line->text;
    value.text = strsep(&rest, separators);
    int rc = set(&lp_fio_options[id], value, &section->values[id], err);
    if (rest)
        value.text = strsep(&rest, separators);
    return rc < 0 ? rc : set(&lp_fio_options[id], value, &section->write_values[id], err);
}

/* Two spellings of one setting: the later one wins. */
static int fold_opposite(struct lp_fio_section *section, enum lp_fio_id id, struct lp_error *err)
{
    struct lp_fio_value value = section->values[id];
    if ((id == LP_FIO_RWMIXREAD || id == LP_FIO_RWMIXWRITE) && value.number > 100)
        return lp_fio_invalid(value.line, err, "%s is above 100", value.text);
    if (id == LP_FIO_BUFFERED || id == LP_FIO_RWMIXWRITE) {
        value.number = (id == LP_FIO_BUFFERED ? 1 : 100) - value.number;
        section->values[id == LP_FIO_BUFFERED ? LP_FIO_DIRECT : LP_FIO_RWMIXREAD] = value;
    }
    return 0;
}

static int translate(struct lp_fio_section *section, enum lp_fio_id id, struct lp_node *line,
                     struct lp_error *err)
{
    const struct lp_fio_option *option = &lp_fio_options[id];
    bool bare = !line->text;
    if (bare && option->kind != LP_FIO_FLAG)
        return lp_fio_invalid(line, err, "it needs a value");
    const struct lp_fio_value value = {
        .line = line,
        .text = bare ? "1" : line->text,
        .kb_base = lp_fio_number(section, LP_FIO_KB_BASE) ? 1000 : 1024,
    };
    int rc = option->paired && !bare ? set_pair(section, id, line, value, err)
                                     : set(option, value, &section->values[id], err);
    return rc < 0 ? rc : fold_opposite(section, id, err);
}

static int judge_unknown(const struct lp_node *line, struct lp_warnings *warnings,
                         struct lp_error *err)
{
    LP_AUTO(lp_freep) char *nearest = lp_fio_options_nearest(line->key);
    if (nearest)
        return lp_error_invalid(err, "%s: unknown option \"%s\"; did you mean \"%s\"?",
                                line->key_location, line->key, nearest);
    if (strpbrk(line->key, " \t$:-"))
        return lp_error_invalid(err, "%s: expected OPTION=VALUE, not \"%s\"", line->key_location,
                                line->key);
    lp_warnings_add(warnings, "ignored", "%s: unknown option \"%s\" is ignored", line->key_location,
                    line->key);
    return 0;
}

static int apply(struct lp_fio_section *section, struct lp_node *line, struct lp_warnings *warnings,
                 struct lp_error *err)
{
    const struct lp_fio_option *option = lp_fio_options_find(line->key);
    if (!option)
        return judge_unknown(line, warnings, err);
    if (line->text && !*line->text) {
        lp_warnings_add(warnings, "ignored", "%s: %s is ignored: its value is empty",
                        line->key_location, line->key);
        return 0;
    }
    if (option->treatment == LP_FIO_TRANSLATED)
        return translate(section, (enum lp_fio_id)(option - lp_fio_options), line, err);
    if (lp_fio_options_index(option->values, line->text ? line->text : "1") >= 0)
        return 0;
    if (option->treatment == LP_FIO_REFUSED)
        return lp_error_invalid(err, "%s: %s is not supported, and would change the workload: %s",
                                line->key_location, line->key, option->note);
    if (option->treatment == LP_FIO_IGNORED)
        lp_warnings_add(warnings, "ignored", "%s: %s is ignored: %s", line->key_location, line->key,
                        option->note);
    return 0;
}

/* kb_base holds for its whole section, wherever it stands. */
static int apply_all(struct lp_fio_section *section, struct lp_node *const *lines, size_t count,
                     struct lp_warnings *warnings, struct lp_error *err)
{
    int rc = 0;
    for (int early = 1; early >= 0; early--)
        for (size_t i = 0; rc == 0 && i < count; i++)
            if ((strcmp(lines[i]->key, "kb_base") == 0) == early)
                rc = apply(section, lines[i], warnings, err);
    return rc;
}

static int open_section(struct lp_fio_sections *sections, const struct lp_node *header,
                        struct lp_fio_section **out, struct lp_error *err)
{
    if (header->kind != LP_NODE_MAP)
        return lp_error_invalid(err, "%s: %s stands before the first [section]",
                                header->key_location, header->key);
    *out = &sections->global;
    if (strncmp(header->key, "global", strlen("global")) == 0) /* fio takes [global2] too. */
        return 0;
    if (sections->count == LP_JOBS_MAX)
        return lp_node_invalid(header, err, "a plan has at most %d jobs", LP_JOBS_MAX);
    *out = LP_APPEND(sections->items, sections->count);
    **out = sections->global;
    (*out)->header = header;
    (*out)->values[LP_FIO_NAME] = (struct lp_fio_value){.line = header, .text = header->key};
    return 0;
}

int lp_fio_sections_read(const struct lp_input *input, struct lp_fio_sections *out,
                         struct lp_warnings *warnings, struct lp_error *err)
{
    LP_AUTO(lp_fio_sections_done) struct lp_fio_sections sections = {0};
    int rc = lp_fio_lines_read(input, &sections.lines, warnings, err);
    for (size_t start = 0, end = 1; rc == 0 && start < sections.lines->count; start = end++) {
        struct lp_node *const *lines = sections.lines->items;
        while (end < sections.lines->count && lines[end]->kind != LP_NODE_MAP)
            end++;
        struct lp_fio_section *section = NULL;
        rc = open_section(&sections, lines[start], &section, err);
        if (rc == 0)
            rc = apply_all(section, lines + start + 1, end - start - 1, warnings, err);
    }
    if (rc < 0)
        return rc;
    if (sections.count == 0)
        return lp_error_invalid(err, "%s: there is no job: add a section such as [reads]",
                                input->name);
    *out = sections;
    sections = (struct lp_fio_sections){0};
    return 0;
}
