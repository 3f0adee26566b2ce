/* Telling JSON formats apart by the start of a file, which may stop anywhere. */
#pragma once

#include "base/slice.h"

/* Whether it opens as an object does, or an array of objects, or an empty array. */
bool lp_json_sniff(struct lp_slice head);
/* Whether the top-level objects, or those in a top-level array, have that key. A path with "/"
 * looks deeper, through any arrays: "jobs/run_id". "|" separates choices at one level. */
bool lp_json_sniff_key(struct lp_slice head, const char *path);
