/* Keeps credentials out of whatever is saved or shown, by putting "***" in their place. A template
 * such as {{env.TOKEN}} only names a value, and stays. Every text that is given back is new. */
#pragma once

#include "base/node.h"

#define LP_SECRET_MASK "***"

/* One URL, absolute or relative, without its user and password, the values of its query and its
 * fragment, and the segments of its path that look like tokens. */
char *lp_secrets_hide_url(const char *url);
/* The same for each absolute URL in a text. */
char *lp_secrets_hide_urls(const char *text);
/* For our own messages: hides URLs' secrets, and every value that has been remembered. */
char *lp_secrets_hide_known(const char *text);
/* For another program's text, such as a server's reply: the same, and the values of JSON and form
 * fields whose names suggest a secret. Cut a text short only afterwards, since part of a value is
 * not recognised. */
char *lp_secrets_hide_text(const char *text);

/* From now on those two hide this value, unless it is too short to tell from ordinary
 * words. Any thread may call it; it takes a lock. */
void lp_secrets_remember(const char *value);
/* Remembers all that lp_secrets_hide_all() would hide, and the environment's values that the
 * document's templates name. */
void lp_secrets_remember_all(const struct lp_node *document);
/* Calls `found` with the NAME of each {{env.NAME}} in the text. */
void lp_secrets_each_variable(const char *text, void (*found)(const char *name, void *context),
                              void *context);

/* Hides, in place and at any depth of a plan's document: the secrets of URLs, the values of
 * headers, bodies, messages, what replies are expected to hold, and the arguments of commands. */
void lp_secrets_hide_all(struct lp_node *document);
/* The same for the value of one key, whose path is as in --set. */
void lp_secrets_hide_value(const char *path, struct lp_node *value);
/* The same as their lp_secrets_hide_ namesakes, for names, which limits and baselines go by. A
 * short and plain segment, as in /token/renew or /hooks/42, stays. */
char *lp_secrets_name_url(const char *url);
char *lp_secrets_name_urls(const char *text);
void lp_secrets_name_value(const char *path, struct lp_node *value);
/* Whether a segment of the URL's path is short but not plain, as in /hooks/Ab3dE5g. */
bool lp_secrets_has_short_token(const char *url);

/* Whether a --set, KEY=VALUE, may give something secret other than an absolute URL. */
bool lp_secrets_may_be_set_by(const char *assignment);
/* An error if the document has a mask in place of a value, as a saved --dry-run may. */
int lp_secrets_refuse_masks(const struct lp_node *document, struct lp_error *err);
