/* Finding the image to boot, and letting a project that the run has made see it. */
#pragma once

#include "providers/openstack/resources.h"

/* Whether it is public, or the project's own. */
bool lp_os_image_is_public_or_own(const struct lp_os_cloud *cloud, const json_t *image);
/* By id; or by name among those, and the ones shared with the project that it has accepted.
 * -EINVAL if the cloud has none, or several of the name, or it is not active. */
int lp_os_image_find(struct lp_os_login *login, const char *name, json_t **out,
                     struct lp_error *err);

/* The tags that say of a project that it may be a member of the image, new. NULL unless the image
 * is `shared`, since no other has members. */
json_t *lp_os_image_tags(const json_t *image);
/* Makes the project a member of a shared image, first tagging it if it was not made with the tags.
 */
int lp_os_image_share(struct lp_work *work, struct lp_os_cloud *cloud, const json_t *image,
                      const json_t *project, struct lp_error *err);
/* Undoes that, by the project's tags alone. Glance would keep a deleted project as a member. */
int lp_os_images_unshare(struct lp_os_cloud *cloud, const char *project_id, struct lp_error *err);
