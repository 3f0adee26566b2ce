#include "command/command.h"

#include <string.h>

#include "base/sanitize.h"
#include "plan/secrets.h"

char *lp_choices_list(const char *const *choices, uint32_t mask, const char *quote,
                      const char *separator)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    for (size_t i = 0; choices[i]; i++)
        if (mask & 1U << i)
            fprintf(out, "%s%s%s%s", ftell(out) ? separator : "", quote, choices[i], quote);
    fclose(out);
    return text;
}

bool lp_command_is_typo(const struct lp_suggestion *suggestion)
{
    return suggestion->distance <= LP_MIN(strlen(suggestion->typed) / 2, 3);
}

int lp_command_fail(enum lp_exit status, const struct lp_error *err)
{
    LP_AUTO(lp_freep) char *redacted = lp_secrets_hide_known(err->text);
    LP_AUTO(lp_freep) char *plain = lp_sanitize_line(redacted);
    fprintf(stderr, "longpole: %s\n", plain);
    return (int)status;
}
