#include "compat/kloudbuster/prompt.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "command/progress_display.h"

static void pause_for_user(struct lp_rounds *rounds, const struct lp_result *result,
                           struct lp_progress *progress)
{
    struct lp_kloudbuster_prompt *prompt =
        LP_CONTAINER(rounds, struct lp_kloudbuster_prompt, rounds);
    lp_progress_display_done(LP_CONTAINER(progress, struct lp_progress_display, progress));
    if (prompt->interactive && prompt->begun > 0)
        prompt->keep(prompt, result);
    if (prompt->interactive)
        fputs("Staged. Type a label for the next run, or q to end:\n", stderr);
    else if (prompt->begun == 0)
        fputs("Staged. Press Enter to start the load.\n", stderr);
}

/* Gives 1 once a line is in `typed`, 0 while it is not, and -1 at the end of the input. A byte at
 * a time, so that piped answers to later questions stay unread. */
static int read_line(struct lp_kloudbuster_prompt *prompt)
{
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) > 0) {
        char byte = '\n';
        if (read(STDIN_FILENO, &byte, 1) <= 0 && prompt->typed_size == 0)
            return -1;
        if (byte == '\n') {
            prompt->typed[prompt->typed_size] = '\0';
            prompt->typed_size = 0;
            return 1;
        }
        if (byte != '\r' && prompt->typed_size + 1 < sizeof prompt->typed)
            prompt->typed[prompt->typed_size++] = byte;
    }
    return 0;
}

static enum lp_round_word ask(struct lp_rounds *rounds)
{
    struct lp_kloudbuster_prompt *prompt =
        LP_CONTAINER(rounds, struct lp_kloudbuster_prompt, rounds);
    if (!prompt->interactive && prompt->begun > 0)
        return LP_ROUND_STOP;
    int got = read_line(prompt);
    if (got == 0)
        return LP_ROUND_WAIT;
    if (prompt->interactive && (got < 0 || strcasecmp(prompt->typed, "q") == 0))
        return LP_ROUND_STOP;
    if (prompt->interactive)
        memcpy(prompt->label, prompt->typed, sizeof prompt->label);
    prompt->begun++;
    return LP_ROUND_GO;
}

void lp_kloudbuster_prompt_init(struct lp_kloudbuster_prompt *prompt)
{
    prompt->rounds = (struct lp_rounds){pause_for_user, ask};
}
