/* What a service's answer means. Each service words its errors in its own way. */
#pragma once

#include "net/rest.h"
#include "text/json/json.h"

/* 0, and the body (null if empty) unless `out` is NULL; or the service's own message, without
 * secrets, and one of:
 *
 *     -EKEYEXPIRED  401             -EDQUOT      over quota
 *     -EACCES       403             -EAGAIN      too many requests; nothing was done
 *     -ENOENT       404             -ECONNRESET  5xx, or a garbled body; it may have been done
 *     -EBUSY        409             -ENOSYS      501
 *     -EBADMSG      any other */
int lp_os_reply_read(const struct lp_rest_reply *reply, json_t **out, struct lp_error *err);

/* Follows a dotted path. NULL where there is no such value, or no such string. */
json_t *lp_os_get(const json_t *object, const char *path);
const char *lp_os_text(const json_t *object, const char *path);
/* Whether there is that string at the path; never if `text` is NULL. */
bool lp_os_is(const json_t *object, const char *path, const char *text);

/* For LP_AUTO. */
void lp_os_json_freep(json_t **value);
/* A new copy that is safe in a URL. */
char *lp_os_escape(const char *text);
