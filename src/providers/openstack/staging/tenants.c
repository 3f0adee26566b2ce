#include "providers/openstack/layout/quotas.h"
#include "providers/openstack/resources/project.h"
#include "providers/openstack/staging/staging.h"

int lp_os_make_project(struct lp_os_work *work, void *data, struct lp_error *err)
{
    struct lp_os_part *part = &((struct lp_os_project *)data)->project;
    return lp_os_project_create(work, part->half->side->cloud, &part->object, err);
}

int lp_os_make_user(struct lp_os_work *work, void *data, struct lp_error *err)
{
    struct lp_os_project *project = data;
    const struct lp_os_side *side = project->user.half->side;
    LP_AUTO(lp_freep) char *user_id = NULL;
    return lp_os_project_add_user(work, side->cloud, lp_os_project_id(project), side->role_id,
                                  &user_id, &project->login, err);
}

int lp_os_make_quotas(struct lp_os_work *work, void *data, struct lp_error *err)
{
    const struct lp_os_project *project = data;
    const struct lp_os_part *part = &project->quotas;
    return lp_os_quotas_set(work, part->staging->layout, part->half->side, part->index,
                            lp_os_project_id(project), err);
}

static json_t *extra_specs(const struct lp_node *map)
{
    json_t *specs = json_object();
    for (size_t i = 0; i < map->count; i++)
        lp_json_put(specs, map->items[i]->key, lp_json_string(map->items[i]->text));
    return json_pack("{so}", "extra_specs", specs);
}

/* Private, so that no other user of the cloud is offered it. */
int lp_os_make_flavor(struct lp_os_work *work, void *data, struct lp_error *err)
{
    struct lp_os_part *part = data;
    const struct lp_os_side *side = part->half->side;
    const struct lp_os_flavor *flavor =
        part == &part->staging->redis_flavor ? &part->staging->layout->redis_flavor : &side->flavor;
    json_t *fields = json_pack("{sI sI sI sI sb}", "vcpus", (json_int_t)flavor->vcpus, "ram",
                               (json_int_t)flavor->ram_mib, "disk", (json_int_t)flavor->disk_gib,
                               "OS-FLV-EXT-DATA:ephemeral", (json_int_t)flavor->ephemeral_gib,
                               "os-flavor-access:is_public", false);
    int rc = lp_os_create(work, side->cloud->login, LP_OS_FLAVOR, fields, NULL, &part->object, err);
    if (rc == 0 && flavor->extra_specs)
        rc = lp_os_perform(work, "flavor_specs_set", side->cloud->login, LP_OS_COMPUTE, "POST",
                           extra_specs(flavor->extra_specs), NULL, err,
                           "/flavors/%s/os-extra_specs", lp_os_id(part->object));
    for (uint32_t i = 0; rc == 0 && i < side->projects; i++)
        rc = lp_os_flavor_share(work, side->cloud, lp_os_id(part->object),
                                lp_os_project_id(&part->half->projects[i]), err);
    return rc;
}
