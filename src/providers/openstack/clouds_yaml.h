/* clouds.yaml, with secure.yaml and clouds-public.yaml, in the places that openstacksdk searches.
 */
#pragma once

#include "base/node.h"

/* Puts the cloud's settings, those under `auth` too, into one flat map. `hint`, if it exists, is
 * the clouds.yaml to read. *out_file is the one that was read, as a new absolute path. */
int lp_clouds_yaml_read(const char *cloud, const char *hint, struct lp_node *settings,
                        char **out_file, struct lp_error *err);
