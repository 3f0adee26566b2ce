#include "scale/grow/substitute.h"

#include <ctype.h>
#include <stdlib.h>

#include "scale/grow/plan.h"

#define VARIABLE "LONGPOLE_VALUE_"

/* The next piece of a text: a value's name, or else literal text. */
struct piece {
    bool is_value;
    struct lp_slice text;
};

size_t lp_grow_name_size(const char *text)
{
    size_t size = 0;
    while (isalpha((unsigned char)text[size]) ||
           (size > 0 && (lp_is_digit(text[size]) || text[size] == '_')))
        size++;
    return size;
}

static struct piece take_piece(const char **at)
{
    const char *text = *at;
    size_t size = text[0] == '{' ? lp_grow_name_size(text + 1) : 0;
    if (size > 0 && text[size + 1] == '}') {
        *at += size + 2;
        return (struct piece){true, {text + 1, size}};
    }
    size = text[0] == '{' && text[1] == '{' ? lp_grow_name_size(text + 2) : 0;
    if (size > 0 && text[size + 2] == '}' && text[size + 3] == '}') {
        *at += size + 4;
        return (struct piece){false, {text + 1, size + 2}};
    }
    size = text[0] == '$' && text[1] == '{' ? 2 : 1;
    *at += size;
    return (struct piece){false, {text, size}};
}

bool lp_grow_next_value(const char **at, struct lp_slice *out_name)
{
    while (**at) {
        const struct piece piece = take_piece(at);
        *out_name = piece.text;
        if (piece.is_value)
            return true;
    }
    return false;
}

static const char *value_of(const struct lp_grow_values *values, struct lp_slice name)
{
    return values->texts[lp_interner_find(values->names, name)];
}

bool lp_grow_can_fill(const struct lp_grow_values *values, const struct lp_node *node)
{
    struct lp_slice name;
    for (const char *at = node ? node->text : NULL; at && lp_grow_next_value(&at, &name);)
        if (!value_of(values, name))
            return false;
    for (size_t i = 0; node && i < node->count; i++)
        if (!lp_grow_can_fill(values, node->items[i]))
            return false;
    return true;
}

/* The text up to `end`, with `stand_in` for every value unless that is NULL. */
static char *fill(const struct lp_grow_values *values, const char *text, const char *end,
                  const char *stand_in)
{
    char *filled = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&filled, &size);
    while (*text && text != end) {
        const struct piece piece = take_piece(&text);
        if (piece.is_value)
            fputs(stand_in ? stand_in : value_of(values, piece.text), out);
        else
            fwrite(piece.text.data, 1, piece.text.size, out);
    }
    fclose(out);
    return filled;
}

char *lp_grow_fill(const struct lp_grow_values *values, const char *text)
{
    return fill(values, text, NULL, NULL);
}

static bool is_saved(const struct lp_grow_values *values, struct piece piece)
{
    return piece.is_value && lp_interner_find(values->names, piece.text) > LP_GROW_VALUE_RUN_ID;
}

static void find_quotings(const struct lp_grow_values *values, const char *shell,
                          const char *script, struct lp_grow_quotings *quotings)
{
    for (const char *at = script; *at;) {
        const char *start = at;
        if (!is_saved(values, take_piece(&at)))
            continue;
        LP_AUTO(lp_freep) char *before = fill(values, script, start, "1");
        LP_AUTO(lp_freep) char *after = fill(values, at, NULL, "1");
        *LP_APPEND(quotings->items, quotings->count) = lp_shell_quoting(shell, before, after);
    }
}

static int fill_script(const struct lp_grow_values *values, const char *script,
                       const enum lp_quoting *quoting, struct lp_grow_command *command, FILE *out,
                       struct lp_error *err)
{
    for (const char *at = script; *at;) {
        const struct piece piece = take_piece(&at);
        const char *value = piece.is_value ? value_of(values, piece.text) : NULL;
        if (!value || !is_saved(values, piece)) {
            fprintf(out, "%.*s", LP_SLICE_ARGUMENTS(value ? lp_slice_of(value) : piece.text));
            continue;
        }
        LP_AUTO(lp_freep)
        char *variable = lp_format(VARIABLE "%.*s", LP_SLICE_ARGUMENTS(piece.text));
        LP_AUTO(lp_freep) char *spelled = lp_shell_spell(script, *quoting++, variable, value);
        if (!spelled)
            return lp_error_set(err, -EIO,
                                "the value of {%.*s} would not arrive intact at its place in the "
                                "script; pass it as an argument, as in [sh, -c, 'echo \"$1\"', "
                                "sh, \"{%.*s}\"]",
                                LP_SLICE_ARGUMENTS(piece.text), LP_SLICE_ARGUMENTS(piece.text));
        fputs(spelled, out);
        *LP_APPEND(command->environment, command->environment_count) =
            lp_format("%s=%s", variable, value);
    }
    return 0;
}

int lp_grow_command_fill(const struct lp_grow_values *values, const struct lp_node *list,
                         struct lp_grow_quotings *quotings, struct lp_grow_command *command,
                         struct lp_error *err)
{
    const char *shell = NULL;
    const size_t script = lp_shell_find_script(list, &shell);
    int rc = 0;
    for (size_t i = 0; i < list->count; i++) {
        const char *text = list->items[i]->text;
        char *argument = NULL;
        if (i > 0 && i == script) {
            if (quotings->count == 0)
                find_quotings(values, shell, text, quotings);
            size_t size = 0;
            FILE *out = lp_memory_stream(&argument, &size);
            rc = fill_script(values, text, quotings->items, command, out, err);
            fclose(out);
        } else {
            argument = lp_grow_fill(values, text);
        }
        *LP_APPEND(command->argv, command->argv_count) = argument;
    }
    *LP_APPEND(command->argv, command->argv_count) = NULL;
    *LP_APPEND(command->environment, command->environment_count) = NULL;
    return rc;
}

void lp_grow_command_done(struct lp_grow_command *command)
{
    for (size_t i = 0; i < command->argv_count; i++)
        free(command->argv[i]);
    for (size_t i = 0; i < command->environment_count; i++)
        free(command->environment[i]);
    free(command->argv);
    free(command->environment);
}

void lp_grow_fill_all(const struct lp_grow_values *values, struct lp_node *node)
{
    LP_AUTO(lp_freep) char *text = node->text;
    node->text = text ? lp_grow_fill(values, text) : NULL;
    for (size_t i = 0; i < node->count; i++)
        lp_grow_fill_all(values, node->items[i]);
}
