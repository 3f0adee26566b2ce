/* Passes a request on to the live server of a run, so that browsers need only the UI's address and
 * token. That server is always on 127.0.0.1. */
#pragma once

#include "web/server.h"

/* Before any thread starts. */
int lp_ui_relay_init(struct lp_error *err);
/* Replies with what the process answers to a GET of `path`. It blocks. */
void lp_ui_relay(struct lp_web_request *request, const json_t *process, const char *path,
                 enum lp_web_type type);
