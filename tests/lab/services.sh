#!/bin/bash
# Starts the cloud (start) or reports on it (status). openstack-lab runs this
# inside the lab, where /run/lab is the state of this cloud, /run/lab-cache is
# what outlives it and /run/lab-src is this folder.
set -euo pipefail
cd /run/lab
etc=/run/lab/etc
controller=198.19.0.1
databases=(keystone glance placement nova nova_api nova_cell0 neutron cinder)
launch=(/usr/bin/python3 /run/lab-src/launch.py)
sql=(--no-defaults --socket=/run/mariadb.sock)
export HOME=/run/lab LANG=C.UTF-8 EVENTLET_NO_GREENDNS=yes \
	PYTHONDONTWRITEBYTECODE=1 PYTHONWARNINGS=ignore

say() { echo "[$SECONDS s] $*"; }

# daemon NAME CMD...
daemon() {
	setsid "${@:2}" </dev/null &>>"log/$1.log" &
	echo $! >"pid/$1"
	disown
}

# One line for each daemon; fails if any has died.
daemons() {
	local file dead=0
	for file in pid/*; do
		if kill -0 "$(<"$file")" 2>/dev/null; then
			echo "running ${file#pid/}"
		else
			echo "DEAD    ${file#pid/}"
			dead=1
		fi
	done
	return $dead
}

# Repeat a command until it succeeds, a daemon dies or time runs out.
await() {
	local deadline=$((SECONDS + 900))
	until "$@" &>/dev/null; do
		if grep DEAD <(daemons) >&2; then
			exit 1
		fi
		((SECONDS < deadline)) || {
			echo "gave up waiting for: $*" >&2
			exit 1
		}
		sleep 0.5
	done
}

listening() { [[ $(ss -Hltn "sport = :$1") ]]; }
answering() { curl -q -s -m 60 "http://$controller:$1/"; }

configure() {
	local name
	mkdir etc pid servers volumes images boot-faults
	install -m 644 /run/lab-src/etc/* etc
	for name in keystone glance placement nova neutron cinder; do
		cat etc/common.conf >>"etc/$name.conf"
		printf '[DEFAULT]\nstate_path = /run/lab/%s\n' $name >>"etc/$name.conf"
		mkdir $name
	done
	for name in {glance,placement,nova,neutron,cinder}:keystone_authtoken \
		nova:{placement,neutron,cinder,service_user} neutron:{nova,placement} cinder:nova; do
		echo "[${name#*:}]" | cat - etc/service-user.conf >>"etc/${name%:*}.conf"
	done
	grep -v '^connection' etc/nova.conf >etc/nova-compute.conf
	printf '[token]\nexpiration = %d\n' "$LAB_TOKEN_SECONDS" >>etc/keystone.conf
	[[ ! $LAB_VMS ]] || sed -i '/^dhcp_agent_notification/s/false/true/' etc/neutron.conf
	# The lab asks no name server for anything.
	echo controller >/proc/sys/kernel/hostname
	printf '127.0.0.1 localhost\n%s controller\n' $controller >etc/hosts
	touch etc/resolv.conf
	mount --bind etc/hosts /etc/hosts
	[[ ! -e /etc/resolv.conf ]] || mount --bind etc/resolv.conf /etc/resolv.conf
}

# host_conf NAME ADDRESS: what differs from one host to the next.
host_conf() {
	mkdir "$1"
	cat >"etc/$1.conf" <<-END
		[DEFAULT]
		host = $1
		my_ip = $2
		state_path = /run/lab/$1
		[vxlan]
		local_ip = $2
	END
	echo "$2 $1" >>etc/hosts
}

# Each compute host is a network namespace on the bridge "fabric". The bridge
# "outside" is the external network, and the controller is its gateway.
wire() {
	local i host
	ip link set lo up
	sysctl -qw net.ipv4.ip_forward=0
	ip link add fabric up type bridge mcast_snooping 0
	ip link set fabric address 02:00:00:00:00:01
	ip address add $controller/24 dev fabric
	ip link add outside up type bridge
	ip link set outside address 02:00:00:00:00:02
	ip address add 198.18.0.1/16 dev outside
	host_conf controller $controller
	printf '[linux_bridge]\nbridge_mappings = external:outside\n' >>etc/controller.conf
	for ((i = 1; i <= LAB_COMPUTES; i++)); do
		host=compute$i
		ip netns add $host
		ip link add $host up master fabric type veth peer name eth0 netns $host
		ip -n $host address add "198.19.0.$((10 + i))/24" dev eth0
		ip -n $host link set eth0 up
		ip -n $host link set lo up
		host_conf $host "198.19.0.$((10 + i))"
		# A rack of its own, for routed provider networks. The controller is its router.
		ip link add "rack$i" up type veth peer name rack netns $host
		ip -n $host link set rack up
		ip address add "198.19.$((100 + i)).1/24" dev "rack$i"
		sysctl -qw "net.ipv4.conf.rack$i.forwarding=1"
		printf '[linux_bridge]\nphysical_interface_mappings = rack%d:rack\n' $i >>etc/$host.conf
	done
}

start_backends() {
	daemon rabbitmq env RABBITMQ_NODENAME=rabbit@localhost \
		RABBITMQ_CONF_ENV_FILE=/dev/null RABBITMQ_CONFIG_FILE=$etc/rabbitmq.conf \
		RABBITMQ_ENABLED_PLUGINS_FILE=$etc/rabbitmq-plugins \
		RABBITMQ_MNESIA_BASE=/run/rabbitmq RABBITMQ_LOG_BASE=/run/lab/log RABBITMQ_LOGS=- \
		RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+sbwt none +sbwtdcpu none +sbwtdio none' \
		/usr/lib/rabbitmq/bin/rabbitmq-server
	daemon memcached memcached -u nobody -l $controller -m 256
	mariadb-install-db --defaults-file=$etc/mariadb.cnf --skip-test-db &>log/mariadb-install.log
	daemon mariadb mariadbd --defaults-file=$etc/mariadb.cnf
	await mariadb "${sql[@]}" -e 'select 1'
}

# manage SERVICE ARGS...
manage() {
	"${launch[@]}" "$1-manage" --config-file "$etc/$1.conf" "${@:2}" &>>"log/$1-manage.log"
}

# Migrating is slow, so the empty databases are kept for the next time.
load_databases() {
	local name dump job url=http://$controller:5000/v3
	dump=/run/lab-cache/$({
		dpkg-query -W python3-{keystone,glance,placement,nova,neutron,cinder}
		declare -f load_databases
		cat /run/lab-src/etc/{common,nova}.conf
	} | sha256sum | head -c 16).sql
	mkdir -m 700 keystone/keys
	for name in 0 1; do
		head -c 32 /dev/urandom | basenc --base64url | tr -d '\n' >keystone/keys/$name
	done
	if [[ -e $dump ]]; then
		mariadb "${sql[@]}" <"$dump"
		return
	fi
	say "creating the databases (first time only)"
	for name in "${databases[@]}"; do
		mariadb "${sql[@]}" -e "create database $name"
	done
	(
		"${launch[@]}" neutron-db-manage --config-file $etc/neutron.conf \
			upgrade heads &>log/neutron-manage.log
		manage cinder db sync
		manage glance db sync
	) &
	job=$!
	manage keystone db_sync
	manage keystone bootstrap --bootstrap-password lab --bootstrap-region-id RegionOne \
		--bootstrap-public-url $url --bootstrap-internal-url $url --bootstrap-admin-url $url
	manage placement db sync
	manage nova api_db sync
	manage nova cell_v2 map_cell0
	manage nova cell_v2 create_cell --name cell1
	manage nova db sync
	wait $job
	rm -f /run/lab-cache/*.sql
	mariadb-dump "${sql[@]}" --databases "${databases[@]}" >"$dump.new"
	mv "$dump.new" "$dump"
}

# wsgi SERVICE PORT APPLICATION
wsgi() {
	daemon "$1" env OS_KEYSTONE_CONFIG_DIR=$etc OS_PLACEMENT_CONFIG_DIR=$etc \
		uwsgi_python3 --master --processes 1 --threads 4 --lazy-apps --need-app \
		--http-socket "$controller:$2" --add-header 'Connection: close' \
		--listen 1024 --buffer-size 65535 --wsgi-file "$3"
}

# service PROGRAM [HOST]
service() {
	local name=$1${2:+.$2} conf=$etc/$1.conf enter=() options
	[[ -e $conf ]] || conf=$etc/${1%%-*}.conf
	options=(--log-file "/run/lab/log/$name.log" --config-file "$conf")
	[[ ! ${2:-} ]] || options+=(--config-file "$etc/$2.conf")
	[[ " $LAB_DEBUG " != *" $1 "* ]] || options+=(--debug)
	case $name in
	# Its servers' namespaces must be mounted where the whole lab sees them.
	nova-compute.*) enter=(nsenter "--net=/run/netns/$2") ;;
	# The bridge agent needs its host's own /sys.
	*.compute*) enter=(ip netns exec "$2") ;;
	esac
	daemon "$name" "${enter[@]}" "${launch[@]}" "$1" "${options[@]}"
}

start() {
	local i name port
	if [[ ! $LAB_COMPUTES =~ ^([2-9]|1[0-6])$ || ! $LAB_TOKEN_SECONDS =~ ^[1-9][0-9]*$ ]]; then
		echo "LAB_COMPUTES must be 2 to 16, and LAB_TOKEN_SECONDS a positive number" >&2
		exit 1
	fi
	configure
	wire
	say "starting MariaDB, RabbitMQ and memcached"
	start_backends
	load_databases

	say "starting the APIs"
	wsgi keystone 5000 /usr/bin/keystone-wsgi-public
	wsgi placement 8778 /usr/bin/placement-api
	service glance-api
	await listening 5672
	for name in neutron-server cinder-{api,scheduler}; do
		service "$name"
	done
	await answering 5000
	/usr/bin/python3 /run/lab-src/seed.py identity
	await answering 8778
	for name in nova-{conductor,scheduler,api-os-compute} cinder-volume; do
		service "$name"
	done
	for port in 9292 9696 8776 8774; do
		await answering $port
	done

	say "starting the hosts"
	service neutron-l3-agent controller
	[[ ! $LAB_VMS ]] || service neutron-dhcp-agent controller
	service neutron-linuxbridge-agent controller
	for ((i = 1; i <= LAB_COMPUTES; i++)); do
		service neutron-linuxbridge-agent compute$i
		service nova-compute compute$i
	done
	(/usr/bin/python3 /run/lab-src/seed.py cloud "$LAB_COMPUTES"; echo $? >seeded) &
	await test -s seeded
	[[ $(<seeded) == 0 ]]
}

status() {
	daemons
	awk '/^Pss:/ { kib += $2 } END { printf "memory  %d MiB\n", kib / 1024 }' \
		<(cat /proc/[0-9]*/smaps_rollup 2>/dev/null)
	[[ -s seeded && $(<seeded) == 0 ]] || {
		echo starting
		exit 1
	}
	echo "up      http://$controller:5000/v3"
}

case $1 in
start) start ;;
status) status ;;
esac
