/* Telling JSON formats apart by the start of a file, which may stop anywhere. */
#pragma once

#include "base/slice.h"

/* Whether it opens as an object does, or an array of objects, or an empty array. */
bool lp_json_sniff(struct lp_slice head);
/* Whether the top-level objects, or those in a top-level array, have that key. A path with "/"
 * looks deeper, through any arrays: "jobs/run_id". "|" separates choices at one level. */
bool lp_json_sniff_key(struct lp_slice head, const char *path);

/* Whether such JSON starts on one of the next few lines instead, as below a comment or a Markdown
 * fence; and what to say then. */
bool lp_json_sniff_after_text(struct lp_slice head);
#define LP_JSON_AFTER_TEXT "other text stands before the JSON; remove it"
/* Whether the key is one of those that "|" separates, up to any "/". */
bool lp_json_key_is_among(struct lp_slice key, const char *choices);
