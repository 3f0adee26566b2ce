#include "compat/fio/sections.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "compat/fio/number.h"
#include "plan/plan.h"
#include "text/ini.h"

/* The lines of a fio job file, as in text/ini.h, after its two kinds of text expansion:
 * "include FILE", and the variables ${NAME}, $pagesize, $mb_memory and $ncpus. */

enum {
    INCLUDE_DEPTH_MAX = 16,
    INCLUDE_BYTES_MAX = 1 << 20,
    LINES_MAX = 100000,
};

struct reader {
    struct lp_node *lines;
    size_t seen;
    struct lp_warnings *warnings;
};

/* Writes the value of the keyword that `text` starts with; gives its length, or 0. */
static size_t write_keyword(const char *text, FILE *out)
{
    const int64_t page_bytes = sysconf(_SC_PAGESIZE);
    const struct {
        const char *name;
        int64_t value;
    } keywords[] = {
        {"$pagesize", page_bytes},
        {"$mb_memory", sysconf(_SC_PHYS_PAGES) * page_bytes >> 20},
        {"$ncpus", sysconf(_SC_NPROCESSORS_CONF)},
    };
    for (size_t i = 0; i < LP_COUNT(keywords); i++) {
        size_t length = strlen(keywords[i].name);
        if (strncmp(text, keywords[i].name, length) == 0) {
            fprintf(out, "%jd", (intmax_t)keywords[i].value);
            return length;
        }
    }
    return 0;
}

/* The same for "${NAME}". */
static size_t write_variable(const struct reader *reader, const struct lp_node *line,
                             const char *text, FILE *out)
{
    const char *end = strncmp(text, "${", 2) == 0 ? strchr(text, '}') : NULL;
    if (!end)
        return 0;
    LP_AUTO(lp_freep) char *name = lp_strndup(text + 2, (size_t)(end - text - 2));
    const char *value = getenv(name);
    if (!value)
        lp_warnings_add(reader->warnings, "unset_variable", "%s: %s: ${%s} is not set",
                        line->location, line->key, name);
    fputs(value ? value : "", out);
    return (size_t)(end + 1 - text);
}

static int expand(const struct reader *reader, struct lp_node *line, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    bool has_keyword = false;
    for (const char *rest = line->text; *rest;) {
        size_t keyword = *rest == '$' ? write_keyword(rest, out) : 0;
        size_t length = keyword ? keyword : write_variable(reader, line, rest, out);
        has_keyword |= keyword > 0;
        if (length == 0)
            fputc(*rest++, out);
        rest += length;
    }
    fclose(out);
    if (size == 0 && *line->text)
        return lp_node_invalid(line, err, "%s: %s is empty or not set", line->key, line->text);
    /* Arithmetic on a keyword needs no parentheses. */
    bool computed =
        has_keyword && strpbrk(text, "+-*/") && !text[strspn(text, "0123456789+-*/^() ")];
    free(line->text);
    line->text = computed ? lp_format("(%s)", text) : LP_TAKE(text);
    return 0;
}

static int add_lines(struct reader *reader, const struct lp_input *input, size_t depth,
                     struct lp_error *err);

/* As in fio, the current directory comes first, and then that of the including file. */
static char *find_included(const char *name, const char *including)
{
    const char *slash = strrchr(including, '/');
    if (*name == '/' || !slash || access(name, F_OK) == 0)
        return lp_format("%s%s", strcmp(name, "-") == 0 ? "./" : "", name);
    return lp_format("%.*s/%s", (int)(slash - including), including, name);
}

static int include(struct reader *reader, const struct lp_input *from, const struct lp_node *line,
                   size_t depth, struct lp_error *err)
{
    if (depth == INCLUDE_DEPTH_MAX)
        return lp_node_invalid(line, err, "include: more than %d deep; does a file include itself?",
                               INCLUDE_DEPTH_MAX);
    const char *name = line->key + strlen("include");
    LP_AUTO(lp_freep) char *path = find_included(name + strspn(name, " \t"), from->name);
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    if (lp_input_read(path, INCLUDE_BYTES_MAX, &input, err) < 0)
        return lp_error_wrap(err, -EINVAL, "%s: include", line->location);
    return add_lines(reader, &input, depth + 1, err);
}

static bool is_include(const struct lp_node *line)
{
    return line->kind == LP_NODE_NULL && strncmp(line->key, "include", 7) == 0 &&
           isblank((unsigned char)line->key[7]);
}

static int add_lines(struct reader *reader, const struct lp_input *input, size_t depth,
                     struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *lines = NULL;
    int rc = lp_ini_parse(input, &lines, err);
    for (size_t i = 0; rc == 0 && i < lines->count; i++) {
        struct lp_node *line = lines->items[i];
        if (++reader->seen > LINES_MAX)
            return lp_node_invalid(line, err, "more than %d lines with the includes", LINES_MAX);
        if (line->kind == LP_NODE_MAP && depth > 0)
            return lp_node_invalid(line, err, "an included file cannot start a section");
        if (line->text && expand(reader, line, err) < 0)
            return -EINVAL;
        if (is_include(line))
            rc = include(reader, input, line, depth, err);
        else
            lp_node_append(reader->lines, lp_node_copy(line));
    }
    return rc;
}

int lp_fio_lines_read(const struct lp_input *input, struct lp_node **out,
                      struct lp_warnings *warnings, struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *lines = lp_node_new(LP_NODE_LIST, input->name);
    int rc = add_lines(&(struct reader){.lines = lines, .warnings = warnings}, input, 0, err);
    if (rc == 0)
        *out = LP_TAKE(lines);
    return rc;
}

int lp_fio_lines_expand(struct lp_node *line, struct lp_warnings *warnings, struct lp_error *err)
{
    return line->text ? expand(&(struct reader){.warnings = warnings}, line, err) : 0;
}

/* fio takes [global2] too. */
bool lp_fio_lines_is_global(const struct lp_node *header)
{
    return strncmp(header->key, "global", strlen("global")) == 0;
}

void lp_fio_sections_done(struct lp_fio_sections *sections)
{
    lp_node_free(sections->lines);
    lp_node_free(sections->options);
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
    case LP_FIO_OPTIONAL_TEXT:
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
    const char *separators = lp_fio_options[id].kind != LP_FIO_NUMBER        ? ","
                             : *line->text == '-' || strchr(line->text, '(') ? ",:"
                                                                             : ",:-";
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
    if (bare && option->kind != LP_FIO_FLAG && option->kind != LP_FIO_OPTIONAL_TEXT)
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
    if (strcmp(line->key, "percentile_list") == 0)
        section->percentile_list = line->text;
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
    if (strcmp(header->key, LP_FIO_FRESH_GLOBAL) == 0)
        sections->global = (struct lp_fio_section){0};
    if (lp_fio_lines_is_global(header))
        return 0;
    if (sections->count == LP_JOBS_MAX)
        return lp_node_invalid(header, err, "a plan has at most %d jobs", LP_JOBS_MAX);
    *out = LP_APPEND(sections->items, sections->count);
    **out = sections->global;
    (*out)->header = header;
    (*out)->values[LP_FIO_NAME] = (struct lp_fio_value){.line = header, .text = header->key};
    return 0;
}

/* Before they are applied, which cuts their texts. */
static void note_options(struct lp_fio_sections *sections, struct lp_fio_section *section,
                         struct lp_node *const *lines, size_t count)
{
    struct lp_node *map = sections->options->items[0];
    if (section != &sections->global)
        map =
            lp_node_append(sections->options, lp_node_new(LP_NODE_MAP, section->header->location));
    section->options = map;
    for (size_t i = 0; i < count; i++) {
        const struct lp_fio_option *option = lp_fio_options_find(lines[i]->key);
        if (!option)
            continue;
        /* fio reports an option under its first name, however it was spelled. */
        LP_AUTO(lp_freep)
        char *name = option->treatment == LP_FIO_TRANSLATED && !option->has_no_aliases
                         ? lp_strndup(option->names, strcspn(option->names, " "))
                         : lp_strdup(lines[i]->key);
        lp_node_put(map, name,
                    lp_node_string(lines[i]->text ? lines[i]->text : "", lines[i]->location));
    }
}

int lp_fio_sections_read(struct lp_node *list, struct lp_fio_sections *out,
                         struct lp_warnings *warnings, struct lp_error *err)
{
    LP_AUTO(lp_fio_sections_done)
    struct lp_fio_sections sections = {.lines = list,
                                       .options = lp_node_new(LP_NODE_LIST, list->location)};
    lp_node_append(sections.options, lp_node_new(LP_NODE_MAP, list->location));
    int rc = 0;
    for (size_t start = 0, end = 1; rc == 0 && start < sections.lines->count; start = end++) {
        struct lp_node *const *lines = sections.lines->items;
        while (end < sections.lines->count && lines[end]->kind != LP_NODE_MAP)
            end++;
        struct lp_fio_section *section = NULL;
        rc = open_section(&sections, lines[start], &section, err);
        if (rc < 0)
            return rc;
        note_options(&sections, section, lines + start + 1, end - start - 1);
        rc = apply_all(section, lines + start + 1, end - start - 1, warnings, err);
    }
    if (rc < 0)
        return rc;
    if (sections.count == 0)
        return lp_error_invalid(
            err, "%s: there is no job: add a section such as [reads], or --name=reads",
            list->location);
    *out = sections;
    sections = (struct lp_fio_sections){0};
    return 0;
}
