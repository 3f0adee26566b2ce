#include "providers/openstack/user_data.h"

#include <inttypes.h>

#include "providers/redis_acl.h"

#define HOME "/opt/longpole"

static const char prologue[] =
    "#!/bin/bash\n"
    "[ ! -w /dev/console ] || exec >/dev/console 2>&1\n"
    /* Nova's log is the first serial port, and /dev/console is only the last of the kernel's. The
     * port is opened for each line, since a login prompt hangs up on what had it open before. */
    "for serial in ttyAMA0 ttyS0 ''; do [[ -c /dev/$serial ]] && break; done\n"
    "[[ $(cat /sys/class/tty/console/active 2>/dev/null) =~ (^| )tty[0-9]+$ ]] || serial=\n"
    "tell() { echo \"$1\"; [[ ! $serial ]] || timeout 5 tee /dev/$serial <<<\"$1\" &>/dev/null; }\n"
    "say() { tell \"" LP_OS_SCRIPT_MARK "$*\"; }\n"
    "fail() { tell \"" LP_OS_FAILED_MARK ": $*\"; exit 1; }\n"
    "say starting\n"
    "have() { command -v \"$1\" >/dev/null; }\n"
    "answers() { timeout 2 bash -c \": >/dev/tcp/$1/$2\" 2>/dev/null; }\n"
    "await() { say \"waiting for $1:$2\"; until answers \"$@\"; do sleep 1; done; }\n"
    /* Starts a server in the background, and waits until it listens or ends. */
    "serve() {\n"
    "  setsid \"${@:3}\" </dev/null &\n"
    "  until answers \"$1\" \"$2\"; do kill -0 $! || fail \"$3 did not start\"; sleep 0.2; done\n"
    "}\n"
    "mkdir -p " HOME " && chmod 700 " HOME " && cd " HOME " || fail 'cannot make " HOME "'\n"
    "ulimit -n 1048576 2>/dev/null || ulimit -n \"$(ulimit -Hn)\"\n"
    "sysctl -qw net.core.somaxconn=65535 'net.ipv4.ip_local_port_range=10000 65535' 2>/dev/null\n";

static const char install_redis[] =
    "install_redis() {\n"
    "  if have apt-get; then\n"
    "    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)\n"
    "    \"${apt[@]}\" update &&\n"
    "      { \"${apt[@]}\" install redis-server || \"${apt[@]}\" install valkey-server; }\n"
    "  elif have dnf; then dnf -qy install valkey || dnf -qy install redis\n"
    "  elif have zypper; then zypper -nq install redis || zypper -nq install valkey\n"
    "  fi\n"
    "}\n"
    "find_redis() { redis=$(command -v redis-server || command -v valkey-server); }\n"
    "for try in 1 2 3 4; do\n"
    "  find_redis && break\n"
    "  ((try < 4)) || fail 'redis-server is not in the image, and could not be installed'\n"
    "  say 'installing redis-server'\n"
    "  install_redis || sleep 5\n"
    "done\n"
    "config=redis.conf\n"
    "case $(\"$redis\" --version) in\n"
    "*' v=6.2.'*) config=redis6.conf ;;\n"
    "*' v='[1-6].*) fail 'the image needs Redis 6.2 or later, or Valkey' ;;\n"
    "esac\n";

/* `ask` sends the request and `talk` is the connection. */
static const char fetch[] =
    "ask() { printf 'AUTH " LP_REDIS_AGENT_USER " %s\\r\\nGET " LP_REDIS_BLOB_KEY
    "\\r\\nQUIT\\r\\n' \"$" LP_REDIS_PASSWORD_VARIABLE "\"; }\n"
    "take() { read -rt 60 _ && read -rt 60 reply && timeout 600 head -c $size >longpole; }\n"
    "is_ours() { [[ -f $1 && $(sha256sum <\"$1\") == \"$sum \"* ]]; }\n"
    "is_ours \"$(command -v longpole-agent)\" && cp \"$(command -v longpole-agent)\" longpole\n"
    "for try in 1 2 3 4 5 6; do\n"
    "  is_ours longpole && break\n"
    "  ((try < 6)) || fail 'the build that Redis gave does not have the SHA-256 expected'\n"
    "  ((try == 1)) || sleep 2\n"
    "  await $redis_host $redis_port\n"
    "  talk | take\n"
    "done\n"
    "chmod +x longpole\n"
    "./longpole --version || fail \"the agent build does not run on $(uname -m)\"\n";

static const char talk_plainly[] =
    "talk() { { ask >&3; timeout 600 cat <&3; } 3<>/dev/tcp/$redis_host/$redis_port; }\n";

static const char talk_tls[] =
    "have openssl || fail 'the image has no openssl'\n"
    "talk() {\n"
    "  ask | timeout 600 openssl s_client -quiet -verify_quiet -verify_return_error \\\n"
    "    -no-CApath -no-CAstore -CAfile " LP_REDIS_CERTIFICATE_FILE
    " -connect $redis_host:$redis_port\n"
    "}\n";

/* A file system lets the agent fill the files that it reads. A disk that takes none is filled
 * whole, since reading what was never written would not reach the storage. */
static const char prepare_disk[] =
    "say \"waiting for $pattern\"\n"
    "until disk=$(compgen -G \"$pattern\" | head -n 1); [[ $disk ]]; do sleep 1; done\n"
    "disk=$(readlink -f \"$disk\")\n"
    "make_file_system() {\n"
    "  umount \"$disk\" 2>/dev/null\n"
    "  if have mkfs.xfs; then mkfs.xfs -qfK \"$disk\"\n"
    "  else mkfs.ext4 -qF -m 0 -E nodiscard,lazy_itable_init=0,lazy_journal_init=0 \"$disk\"\n"
    "  fi && mkdir -p data && mount -o noatime \"$disk\" data\n"
    "}\n"
    "if [[ -b $disk ]] && make_file_system; then\n"
    "  flags+=(--storage " HOME "/data)\n"
    "else\n"
    "  say \"filling $disk\"\n"
    "  dd if=/dev/urandom of=\"$disk\" bs=4M count=$((gib * 256)) iflag=fullblock oflag=direct \\\n"
    "    conv=notrunc,fsync status=none || fail \"cannot write to $disk\"\n"
    "  flags+=(--storage \"$disk\" --destroy \"$disk\")\n"
    "fi\n";

static FILE *begin(const struct lp_os_guests *guests, char **text, size_t *size)
{
    FILE *out = lp_memory_stream(text, size);
    fputs(prologue, out);
    if (guests->layout->public_key)
        fprintf(out,
                "IFS=: read -r user _ _ _ _ home _ < <(getent passwd 1000 || getent passwd 0)\n"
                "mkdir -p \"$home/.ssh\" && echo '%s' >>\"$home/.ssh/authorized_keys\"\n"
                "chown -R \"$user\" \"$home/.ssh\"\n",
                guests->layout->public_key);
    return out;
}

static void end(FILE *out)
{
    fputs("tell '" LP_OS_READY_MARK "'\n", out);
    fclose(out);
}

static void put_file(FILE *out, const char *name, const char *text)
{
    fprintf(out, "cat >%s <<'END'\n%sEND\n", name, text);
}

/* Each servers' router has a block of addresses, and a port on the clients' subnet. */
static void put_routes(FILE *out, const struct lp_os_addresses *addresses)
{
    if (addresses->links == 0)
        return;
    fprintf(
        out,
        "quad() { printf '%%d.%%d.%%d.%%d' $(($1 >> 24)) $(($1 >> 16 & 255)) $(($1 >> 8 & 255)) "
        "$(($1 & 255)); }\n"
        "for ((i = 0; i < %u; i++)); do\n"
        "  printf 'route replace '; quad $((%u + i * %" PRIu64 ")); printf '/%d via '\n"
        "  quad $((%u + i)); echo\n"
        "done | ip -batch - || fail 'cannot add the routes to the servers'\n",
        addresses->links, addresses->first_block.first, addresses->first_block.size,
        32 - __builtin_ctzll(addresses->first_block.size), lp_os_addresses_link(addresses, 0));
}

static uint16_t redis_port(const struct lp_os_guest *guest)
{
    return guest->tls ? LP_OS_REDIS_TLS_PORT : LP_OS_REDIS_PORT;
}

static void put_fetch(FILE *out, const struct lp_os_guests *guests, const struct lp_os_guest *guest)
{
    fprintf(out,
            "export " LP_REDIS_PASSWORD_VARIABLE
            "=%s\nredis_host=%s redis_port=%u size=%zu sum=%s\n",
            guests->redis->agent_password, guest->redis_address, redis_port(guest),
            guests->build->size, guests->build->sha256);
    if (guest->tls)
        put_file(out, LP_REDIS_CERTIFICATE_FILE, guests->redis->certificate_pem);
    fputs(guest->tls ? talk_tls : talk_plainly, out);
    fputs(fetch, out);
}

static const char *listening_address(const struct lp_os_guest *guest)
{
    return guest->address ?: "0.0.0.0";
}

/* Begins the line that starts a server, whose command follows. */
static void put_serve(FILE *out, const struct lp_os_guest *guest, uint16_t port)
{
    fprintf(out, "serve %s %u ", guest->address ?: "127.0.0.1", port);
}

char *lp_os_user_data_redis(const struct lp_os_guests *guests, const struct lp_os_guest *guest)
{
    const struct lp_os_layout *layout = guests->layout;
    struct lp_redis_listening listening = {
        .bind = listening_address(guest),
        .port = layout->clients.provider ? 0 : LP_OS_REDIS_PORT,
        .tls_port = LP_OS_REDIS_TLS_PORT,
        .folder = HOME,
        .agents = layout->clients.hosts + layout->servers.hosts,
    };
    LP_AUTO(lp_freep) char *config = lp_redis_setup_config(guests->redis, &listening);
    listening.redis_6_run = guests->run_id;
    LP_AUTO(lp_freep) char *older_config = lp_redis_setup_config(guests->redis, &listening);
    char *text;
    size_t size;
    FILE *out = begin(guests, &text, &size);
    put_routes(out, &layout->addresses);
    fputs(install_redis, out);
    put_file(out, LP_REDIS_CERTIFICATE_FILE, guests->redis->certificate_pem);
    put_file(out, LP_REDIS_KEY_FILE, guests->redis->key_pem);
    put_file(out, "redis.conf", config);
    put_file(out, "redis6.conf", older_config);
    put_serve(out, guest, LP_OS_REDIS_TLS_PORT);
    fputs("\"$redis\" \"$config\" --loglevel warning\n", out);
    end(out);
    return text;
}

char *lp_os_user_data_server(const struct lp_os_guests *guests, const struct lp_os_guest *guest)
{
    char *text;
    size_t size;
    FILE *out = begin(guests, &text, &size);
    put_fetch(out, guests, guest);
    fputs("unset " LP_REDIS_PASSWORD_VARIABLE "\n", out);
    put_serve(out, guest, LP_OS_HTTP_PORT);
    fprintf(out, "./longpole serve --listen %s:%u --body-size %" PRIu64 "\n",
            listening_address(guest), LP_OS_HTTP_PORT, guests->body_bytes);
    end(out);
    return text;
}

static void put_disk(FILE *out, const struct lp_os_layout *layout, const char *volume_id)
{
    /* A disk's serial number is the start of its volume's id. Nova labels an ephemeral one. */
    if (volume_id)
        fprintf(out, "pattern='/dev/disk/by-id/*%.20s*' gib=%" PRIu64 "\n", volume_id,
                layout->volume_gib);
    else if (layout->ephemeral)
        fprintf(out, "pattern=/dev/disk/by-label/ephemeral0 gib=%" PRIu64 "\n",
                layout->clients.flavor.ephemeral_gib);
    if (volume_id || layout->ephemeral)
        fputs(prepare_disk, out);
}

/* The name is the user's text, and must reach the agent as one word whatever it holds. */
static void put_allowed_host(FILE *out, const char *name)
{
    fputs("flags+=(--allow-host='", out);
    for (const char *c = name; *c; c++)
        fprintf(out, "%s%c", *c == '\'' ? "'\\'" : "", *c);
    fputs("')\n", out);
}

char *lp_os_user_data_client(const struct lp_os_guests *guests, const struct lp_os_guest *guest)
{
    char *text;
    size_t size;
    FILE *out = begin(guests, &text, &size);
    put_routes(out, &guests->layout->addresses);
    put_fetch(out, guests, guest);
    LP_AUTO(lp_freep)
    char *url = lp_redis_setup_agent_url(guests->redis, guest->redis_address, redis_port(guest),
                                         guest->tls);
    fprintf(out, "flags=(--redis '%s' --fleet %s --name %s --once)\n", url, guests->run_id,
            guest->name);
    const struct lp_node *allow = guests->layout->settings->allow; /* Checked by the preflight. */
    for (size_t i = 0; allow && i < allow->count; i++)
        fprintf(out, "flags+=(--allow %s)\n", allow->items[i]->text);
    for (const char *const *host = guests->allowed_hosts; host && *host; host++)
        put_allowed_host(out, *host);
    for (const char *const *range = guests->layout->multicast_groups; range && *range; range++)
        fprintf(out, "flags+=(--allow %s)\n", *range);
    if (guests->layout->multicast_groups)
        fputs("flags+=(--multicast-interface auto)\n", out);
    if (guests->layout->allows_scripts)
        fputs("flags+=(--allow-scripts)\n", out);
    put_disk(out, guests->layout, guest->volume_id);
    /* An agent that has registered has a path to its server. */
    if (guest->target)
        fprintf(out, "flags+=(--target http://%s:%u/ --allow %s/32)\nawait %s %u\n", guest->target,
                LP_OS_HTTP_PORT, guest->target, guest->target, LP_OS_HTTP_PORT);
    fputs("setsid ./longpole agent \"${flags[@]}\" </dev/null &\n"
          "sleep 0.3\n"
          "kill -0 $! 2>/dev/null || wait $! || fail 'the agent did not start'\n",
          out);
    end(out);
    return text;
}
