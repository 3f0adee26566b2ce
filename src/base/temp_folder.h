/* Folders that a run makes for itself, which are in its journal from before they exist. */
#pragma once

#include "base/journal.h"

#define LP_TEMP_FOLDER_KIND "folder"

/* Makes PARENT/longpole-XXXXXX, closed to other users; *out_path is its absolute path, new.
 * `journal` may be NULL. */
int lp_temp_folder_make(struct lp_journal *journal, const char *parent, char **out_path,
                        struct lp_error *err);
/* Whether the path is such a folder: so named, no link, and this user's. */
bool lp_temp_folder_exists(const char *path);
/* Removes it with all that it holds, following no link and entering no other file system.
 * Whatever is not such a folder is left alone, which is no error. */
int lp_temp_folder_remove(const char *path, struct lp_error *err);
