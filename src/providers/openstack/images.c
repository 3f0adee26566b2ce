#include "providers/openstack/images.h"

#include <string.h>

#include "base/suggest.h"

/* Followed by an image's id. Glance cannot list the images that another project is a member of. */
#define MEMBER_TAG "longpole-member-of-"

/* Finding an image. Each way leaves *out NULL if it finds none. */

bool lp_os_image_is_public_or_own(const struct lp_os_cloud *cloud, const json_t *image)
{
    return lp_json_has_text(image, "visibility", "public") ||
           lp_json_has_text(image, "owner", cloud->project_id);
}

/* 1 if a name is enough to boot it. Any tenant can give an image any name, and Glance lists every
 * tenant's for an admin. The guests are given the run's secrets. */
static int is_trusted(struct lp_os_login *login, const json_t *image, struct lp_error *err)
{
    if (lp_os_image_is_public_or_own(login->cloud, image))
        return 1;
    if (!lp_json_has_text(image, "visibility", "shared"))
        return 0;
    LP_AUTO(lp_freep) char *id = lp_rest_escape(lp_os_id(image));
    json_auto_t *member = NULL;
    int rc = lp_os_send(login, LP_OS_IMAGES, "GET", NULL, &member, err, "/images/%s/members/%s", id,
                        login->cloud->project_id);
    if (rc < 0)
        return rc == -ENOENT || rc == -EACCES ? 0 : rc;
    return lp_json_has_text(member, "status", "accepted");
}

/* Puts the first of that name that is not trusted in *theirs, unless that has one. */
static int find_by_name(struct lp_os_login *login, const char *name, const char *filter,
                        json_t **out, json_t **theirs, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *escaped = lp_rest_escape(name);
    json_auto_t *images = NULL;
    int rc = lp_os_list(login, LP_OS_IMAGES, "images", &images, err, "/images?name=%s%s", escaped,
                        filter);
    json_t *found = NULL;
    for (size_t i = 0; i < json_array_size(images); i++) {
        json_t *image = json_array_get(images, i);
        if (!lp_os_id(image) || !lp_json_has_text(image, "name", name))
            continue;
        int trusted = is_trusted(login, image, err);
        if (trusted < 0)
            return trusted;
        if (trusted && found)
            return lp_error_invalid(err, "more than one image is named \"%s\"; give its id", name);
        if (trusted)
            found = image;
        else if (!*theirs)
            *theirs = json_incref(image);
    }
    *out = json_incref(found);
    return rc == -EBADMSG && *filter ? 0 : rc; /* An older Glance may refuse the filter. */
}

static int find_by_id(struct lp_os_login *login, const char *id, json_t **out, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *escaped = lp_rest_escape(id);
    json_auto_t *image = NULL;
    int rc = lp_os_send(login, LP_OS_IMAGES, "GET", NULL, &image, err, "/images/%s", escaped);
    if (lp_json_has_text(image, "id", id))
        *out = LP_TAKE(image);
    return rc == -ENOENT || rc == -EACCES || rc == -EBADMSG ? 0 : rc;
}

static int explain_absence(struct lp_os_login *login, const char *name, const json_t *theirs,
                           struct lp_error *err)
{
    if (theirs) {
        LP_AUTO(lp_freep)
        char *owner = lp_os_project_label(login, lp_json_text_at(theirs, "owner"));
        return lp_error_invalid(err,
                                "\"%s\" is a %s image of project %s; if you trust that project, "
                                "give the image's id, %s",
                                name, lp_json_text_at(theirs, "visibility") ?: "private", owner,
                                lp_os_id(theirs));
    }
    json_auto_t *images = NULL;
    int rc = lp_os_list(login, LP_OS_IMAGES, "images", &images, err, "/images?limit=500");
    if (rc < 0)
        return rc;
    struct lp_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < json_array_size(images); i++) {
        const json_t *image = json_array_get(images, i);
        if (lp_json_text_at(image, "name") &&
            (!login->cloud->is_admin || lp_os_image_is_public_or_own(login->cloud, image)))
            lp_suggest_offer(&suggestion, lp_json_text_at(image, "name"));
    }
    if (!suggestion.nearest)
        return lp_error_invalid(err, "the cloud has no image \"%s\"", name);
    return lp_error_invalid(err, "the cloud has no image \"%s\"; the nearest is \"%s\"", name,
                            suggestion.nearest);
}

int lp_os_image_find(struct lp_os_login *login, const char *name, json_t **out,
                     struct lp_error *err)
{
    /* The id comes first, so that no image can stand in for another by taking its id as a name. */
    json_auto_t *image = NULL;
    json_auto_t *theirs = NULL;
    int rc = find_by_id(login, name, &image, err);
    static const char *const filters[] = {"", "&os_hidden=true", "&visibility=community"};
    for (size_t i = 0; rc == 0 && !image && i < LP_COUNT(filters); i++)
        rc = find_by_name(login, name, filters[i], &image, &theirs, err);
    if (rc < 0 || !image)
        return rc < 0 ? rc : explain_absence(login, name, theirs, err);
    if (!lp_json_has_text(image, "status", "active"))
        return lp_error_invalid(err, "the image \"%s\" is not active", name);
    *out = LP_TAKE(image);
    return 0;
}

/* Members. */

struct member {
    struct lp_os_login *login;
    const char *path, *project_id;
};

static int find_member(void *context, json_t **out, struct lp_error *err)
{
    (void)out;
    const struct member *wanted = context;
    int rc = lp_os_send(wanted->login, LP_OS_IMAGES, "GET", NULL, NULL, err, "%s/%s", wanted->path,
                        wanted->project_id);
    return rc == -ENOENT ? 0 : rc ?: 1;
}

json_t *lp_os_image_tags(const json_t *image)
{
    if (!lp_json_has_text(image, "visibility", "shared"))
        return NULL;
    return json_pack("[s+]", MEMBER_TAG, lp_os_id(image));
}

static int add_tag(struct lp_os_cloud *cloud, const json_t *project, const json_t *tags,
                   struct lp_error *err)
{
    if (json_equal(tags, lp_json_at(project, "tags")))
        return 0;
    LP_AUTO(lp_freep) char *tag = lp_rest_escape(json_string_value(json_array_get(tags, 0)));
    return lp_os_send(cloud->login, LP_OS_IDENTITY, "PUT", NULL, NULL, err, "/projects/%s/tags/%s",
                      lp_os_id(project), tag);
}

/* A member can boot the image by its id without accepting it. */
int lp_os_image_share(struct lp_work *work, struct lp_os_cloud *cloud, const json_t *image,
                      const json_t *project, struct lp_error *err)
{
    json_auto_t *tags = lp_os_image_tags(image);
    if (!tags)
        return 0;
    const char *project_id = lp_os_id(project);
    LP_AUTO(lp_freep) char *id = lp_rest_escape(lp_os_id(image));
    LP_AUTO(lp_freep) char *path = lp_format("/images/%s/members", id);
    struct member wanted = {cloud->login, path, project_id};
    json_auto_t *body = json_pack("{ss}", "member", project_id);
    struct lp_os_call call = {
        cloud->login,      LP_OS_IMAGES, "POST", path, .body = body, .find_done = find_member,
        .context = &wanted};
    work->scale = 0;
    lp_work_begin(work, "image_share");
    int rc = add_tag(cloud, project, tags, err);
    return lp_work_end_call(work, rc < 0 ? rc : lp_os_call(&call, NULL, err));
}

int lp_os_images_unshare(struct lp_os_cloud *cloud, const char *project_id, struct lp_error *err)
{
    json_auto_t *project = NULL;
    int rc = lp_os_show(cloud->login, LP_OS_PROJECT, project_id, &project, err);
    const json_t *tags = lp_json_at(project, "tags");
    for (size_t i = 0; rc == 0 && i < json_array_size(tags); i++) {
        const char *tag = json_string_value(json_array_get(tags, i)) ?: "";
        if (strncmp(tag, MEMBER_TAG, strlen(MEMBER_TAG)) != 0)
            continue;
        LP_AUTO(lp_freep) char *id = lp_rest_escape(tag + strlen(MEMBER_TAG));
        rc = lp_os_send(cloud->login, LP_OS_IMAGES, "DELETE", NULL, NULL, err,
                        "/images/%s/members/%s", id, project_id);
        if (rc == -ENOENT || rc == -EACCES) /* The image has gone, or is no longer shared. */
            rc = 0;
    }
    return rc == -ENOENT ? 0 : rc;
}
