#include "scale/grow/shell.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/process.h"

#define CHECK_TIMEOUT_NS (30 * LP_S)
#define MOST_STARTS 5
/* A syntax error wherever the shell reads commands. */
#define NONSENSE " ; (;;) ;;) "

static bool is_shell(const char *program)
{
    static const char *const shells[] = {"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh"};
    const char *slash = strrchr(program, '/');
    for (size_t i = 0; i < LP_COUNT(shells); i++)
        if (strcmp(slash ? slash + 1 : program, shells[i]) == 0)
            return true;
    return false;
}

size_t lp_shell_find_script(const struct lp_node *list, const char **out_shell)
{
    for (size_t shell = 0; shell < list->count; shell++) {
        bool has_c = false;
        *out_shell = list->items[shell]->text;
        for (size_t i = shell + 1; is_shell(*out_shell) && i < list->count; i++) {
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

static bool is_refused(const char *shell, const char *before, const char *text, const char *after)
{
    LP_AUTO(lp_freep) char *script = lp_format("%s%s%s", before, text, after);
    const struct lp_process_config config = {
        .argv = (const char *const[]){shell, "-n", "-c", script, NULL},
        .timeout_ns = CHECK_TIMEOUT_NS,
    };
    struct lp_error err;
    for (int starts = 0; starts < MOST_STARTS; starts++) { /* A Ctrl-C is no answer. */
        LP_AUTO(lp_process_outcome_done) struct lp_process_outcome outcome = {0};
        if (lp_process_run(&config, &outcome, &err) < 0)
            break;
        if (!outcome.signal)
            return outcome.status != 0;
    }
    return true;
}

enum lp_quoting lp_shell_quoting(const char *shell, const char *before, const char *after)
{
    static const struct {
        const char *text;
        enum lp_quoting quoting;
    } trials[] = {
        {"x", LP_QUOTING_UNKNOWN},
        {NONSENSE, LP_QUOTING_NONE},
        {"'" NONSENSE "'", LP_QUOTING_SINGLE},
        {"\"" NONSENSE "\"", LP_QUOTING_DOUBLE},
        {"}" NONSENSE, LP_QUOTING_NONE},          /* As in ${x:-HERE}, */
        {"\"}" NONSENSE "\"", LP_QUOTING_DOUBLE}, /* and in ${x:-"HERE"}. */
        {"'}" NONSENSE "'", LP_QUOTING_SINGLE},
    };
    /* Some shells do not look between backquotes until they run them. */
    bool backquoted = strchr(before, '`') && strchr(after, '`') &&
                      !is_refused(shell, "`", NONSENSE, "`") &&
                      is_refused(shell, before, "`$(" NONSENSE ")`", after);
    for (size_t i = 0; !backquoted && i < LP_COUNT(trials); i++)
        if (is_refused(shell, before, trials[i].text, after))
            return trials[i].quoting;
    return backquoted ? LP_QUOTING_UNKNOWN : LP_QUOTING_TEXT;
}

static bool is_made_of(const char *value, int (*is_allowed)(int), const char *others)
{
    for (; *value; value++)
        if (!is_allowed((unsigned char)*value) && !strchr(others, *value))
            return false;
    return true;
}

/* The text of a here-document is expanded unless its delimiter is quoted. */
struct documents {
    bool expanded, literal;
    bool ends_at_value; /* A line of the value could be a delimiter. */
};

static struct documents documents_of(const char *script, const char *value)
{
    struct documents found = {0};
    for (const char *at = script; (at = strstr(at, "<<"));) {
        size_t arrows = strspn(at, "<");
        at += arrows;
        if (arrows > 2)
            continue;
        at += strspn(at, "- \t");
        struct lp_slice word = {at, strcspn(at, " \t\n;&|<>)")};
        bool quoted = strcspn(at, "'\"\\") < word.size;
        *(quoted ? &found.literal : &found.expanded) = true;
        at += strspn(at, "'\"\\");
        LP_AUTO(lp_freep) char *start = lp_strndup(at, strcspn(at, " \t\n;&|<>)'\"\\"));
        found.ends_at_value |= strstr(value, start) != NULL;
    }
    return found;
}

/* With "?", a shell that did not get the variable, as under sudo, stops instead of using "". */
char *lp_shell_spell(const char *script, enum lp_quoting quoting, const char *variable,
                     const char *value)
{
    /* Arithmetic takes no quotes, and a number needs none. */
    if (quoting == LP_QUOTING_NONE && !is_made_of(value, isdigit, "-"))
        return lp_format("\"${%s?}\"", variable);
    if (quoting == LP_QUOTING_SINGLE)
        return lp_format("'\"${%s?}\"'", variable);
    if (quoting == LP_QUOTING_UNKNOWN)
        return is_made_of(value, isalnum, "_-./:@+") ? lp_strdup(value) : NULL;
    const struct documents documents = documents_of(script, value);
    if (quoting != LP_QUOTING_TEXT || !documents.literal)
        return lp_format("${%s?}", variable);
    /* It is written out. A new line would end a comment. */
    bool intact = !documents.ends_at_value && !(documents.expanded && strpbrk(value, "$`\\")) &&
                  !(strchr(value, '\n') && strchr(script, '#'));
    return intact ? lp_strdup(value) : NULL;
}
