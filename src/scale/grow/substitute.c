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
    for (size_t i = 0; node && i < node->count; i++)
        for (const char *at = node->items[i]->text; lp_grow_next_value(&at, &name);)
            if (!value_of(values, name))
                return false;
    return true;
}

/* Which quotes a shell is inside of. "$(" starts afresh, and ")" returns to the quotes before. */
struct quoting {
    char quotes[32];
    size_t depth;
    char before;
    bool escaped;
};

static void follow_quotes(struct quoting *state, char c)
{
    char *quote = &state->quotes[state->depth];
    if (state->escaped) {
        state->escaped = false;
        c = '\0';
    } else if (*quote && c == *quote) {
        *quote = '\0';
    } else if (*quote == '\'') {
        return;
    } else if (c == '\\') {
        state->escaped = true;
    } else if (!*quote && (c == '\'' || c == '"')) {
        *quote = c;
    } else if (c == '(' && (!*quote || state->before == '$') &&
               state->depth + 1 < sizeof(state->quotes)) {
        state->quotes[++state->depth] = '\0';
    } else if (c == ')' && !*quote && state->depth > 0) {
        state->depth--;
    }
    state->before = c;
}

/* With "?", a shell that did not get the variable, as under sudo, stops instead of using "". */
static void write_reference(FILE *out, struct lp_slice name, char quote)
{
    const char *open = quote == '\'' ? "'\"" : quote ? "" : "\"";
    const char *close = quote == '\'' ? "\"'" : open;
    fprintf(out, "%s${" VARIABLE "%.*s?}%s", open, LP_SLICE_ARGUMENTS(name), close);
}

/* With `script_of`, the text is the script of that command. */
static char *fill(const struct lp_grow_values *values, const char *text,
                  struct lp_grow_command *script_of)
{
    char *filled = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&filled, &size);
    struct quoting quoting = {0};
    while (*text) {
        const struct piece piece = take_piece(&text);
        if (!piece.is_value) {
            fwrite(piece.text.data, 1, piece.text.size, out);
            follow_quotes(&quoting, piece.text.data[0]);
        } else if (script_of &&
                   lp_interner_find(values->names, piece.text) > LP_GROW_VALUE_RUN_ID) {
            write_reference(out, piece.text, quoting.quotes[quoting.depth]);
            *LP_APPEND(script_of->environment, script_of->environment_count) = lp_format(
                VARIABLE "%.*s=%s", LP_SLICE_ARGUMENTS(piece.text), value_of(values, piece.text));
        } else {
            fputs(value_of(values, piece.text), out);
        }
    }
    fclose(out);
    return filled;
}

char *lp_grow_fill(const struct lp_grow_values *values, const char *text)
{
    return fill(values, text, NULL);
}

static bool is_shell(const char *program)
{
    static const char *const shells[] = {"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh"};
    const char *slash = strrchr(program, '/');
    for (size_t i = 0; i < LP_COUNT(shells); i++)
        if (strcmp(slash ? slash + 1 : program, shells[i]) == 0)
            return true;
    return false;
}

/* The first operand after a shell's -c, wherever in the list the shell is; 0 if there is none. */
static size_t find_script(const struct lp_node *list)
{
    for (size_t shell = 0; shell < list->count; shell++) {
        bool has_c = false;
        for (size_t i = shell + 1; is_shell(list->items[shell]->text) && i < list->count; i++) {
            const char *text = list->items[i]->text;
            if (text[0] != '-' && text[0] != '+' && has_c)
                return i;
            if ((text[0] == '-' || text[0] == '+') && text[1] != '-') {
                has_c |= strchr(text, 'c') != NULL;
                i += strpbrk(text, "oO") != NULL; /* "-o pipefail" */
            }
        }
    }
    return 0;
}

struct lp_grow_command lp_grow_command_fill(const struct lp_grow_values *values,
                                            const struct lp_node *list)
{
    struct lp_grow_command command = {0};
    size_t script = find_script(list);
    for (size_t i = 0; i < list->count; i++) {
        char *argument = fill(values, list->items[i]->text, i > 0 && i == script ? &command : NULL);
        *LP_APPEND(command.argv, command.argv_count) = argument;
    }
    *LP_APPEND(command.argv, command.argv_count) = NULL;
    *LP_APPEND(command.environment, command.environment_count) = NULL;
    return command;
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
