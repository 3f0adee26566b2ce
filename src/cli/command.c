#include "cli/command.h"

#include "base/plain_text.h"
#include "model/plan/secrets.h"

int lp_command_fail(enum lp_exit status, const struct lp_error *err)
{
    LP_AUTO(lp_freep) char *discreet = lp_secrets_hide_urls(err->text);
    LP_AUTO(lp_freep) char *plain = lp_plain_line(discreet);
    fprintf(stderr, "longpole: %s\n", plain);
    return (int)status;
}
