/* net/rest.h for the static build, since libcurl cannot be linked statically. */
#include "net/rest.h"

int lp_rest_open(const struct lp_rest_settings *settings, struct lp_rest **out,
                 struct lp_error *err)
{
    (void)settings, (void)out;
    return lp_error_invalid(err, "this is the static agent build, which cannot call OpenStack; "
                                 "use `longpole`");
}

void lp_rest_close(struct lp_rest *rest)
{
    (void)rest;
}

int lp_rest_send(struct lp_rest *rest, const struct lp_rest_request *request,
                 struct lp_rest_reply *out, struct lp_error *err)
{
    (void)rest, (void)request, (void)out;
    return lp_error_set(err, -EPROTO, "this build has no REST client");
}
