"""A Nova virt driver whose servers are namespaces on real Neutron ports."""
import base64
import pathlib
import shutil

from eventlet.green import subprocess

from nova.api.metadata import base as metadata
import nova.conf
from nova import exception
from nova.virt import configdrive
from nova.virt import driver
from nova.virt import fake

CONF = nova.conf.CONF
GUEST = pathlib.Path(__file__).with_name('guest.sh')
BOOT_FAULTS = pathlib.Path('/run/lab/boot-faults')
CONSOLE_BYTES = 100 * 1024  # as much as the libvirt driver returns


def home(instance):
    return pathlib.Path('/run/lab/servers', instance.uuid)


def netns(instance):
    return 'server-' + instance.uuid


def ip(command, check=True):
    done = subprocess.run(['ip', *command.split()], capture_output=True)
    if check and done.returncode:
        raise RuntimeError(f'ip {command}: {done.stderr.decode()}')


def disk_by_id(instance, connection_info):
    serial = connection_info['serial'][:20]
    return home(instance) / 'dev/disk/by-id' / f'virtio-{serial}'


def take_boot_fault(instance):
    """Each file in BOOT_FAULTS fails one boot of a server whose name holds the file's stem."""
    for file in BOOT_FAULTS.glob('*'):
        if file.stem in instance.display_name:
            fault = file.read_text()
            file.unlink()
            raise exception.BuildAbortException(instance_uuid=instance.uuid, reason=fault)


class NamespaceDriver(fake.FakeDriver):
    # The stock fake driver would pretend to do these.
    snapshot = driver.ComputeDriver.snapshot
    attach_interface = driver.ComputeDriver.attach_interface
    detach_interface = driver.ComputeDriver.detach_interface
    migrate_disk_and_power_off = driver.ComputeDriver.migrate_disk_and_power_off
    pause = driver.ComputeDriver.pause
    suspend = driver.ComputeDriver.suspend

    def __init__(self, virtapi, read_only=False):
        super().__init__(virtapi, read_only)
        self.guests = {}

    def default_root_device_name(self, instance, image_meta, root_bdm):
        return '/dev/vda'

    def spawn(self, context, instance, image_meta, injected_files,
              admin_password, allocations, network_info=None,
              block_device_info=None, power_on=True, accel_info=None):
        take_boot_fault(instance)
        (home(instance) / 'dev/disk/by-id').mkdir(parents=True)
        script = base64.b64decode(instance.user_data or '')
        if script.startswith(b'#!'):
            (home(instance) / 'user-data').write_bytes(script)
        if configdrive.required_by(instance):
            self._write_config_drive(instance, injected_files, network_info)
        for disk in driver.block_device_info_get_mapping(block_device_info):
            self.attach_volume(context, disk['connection_info'], instance,
                               disk['mount_device'])

        # Like a hypervisor, hold the guest until Neutron has wired its ports.
        events = [('network-vif-plugged', vif['id'])
                  for vif in network_info if not vif['active']]
        with self.virtapi.wait_for_instance_event(
                instance, events, deadline=CONF.vif_plugging_timeout):
            self._plug(instance, network_info)
        super().spawn(context, instance, image_meta, injected_files,
                      admin_password, allocations, power_on=False)
        if power_on:
            self.power_on(context, instance, network_info)

    def _write_config_drive(self, instance, injected_files, network_info):
        drive = metadata.InstanceMetadata(instance, content=injected_files,
                                          network_info=network_info)
        for name, data in drive.metadata_for_config_drive():
            file = home(instance) / 'changes/mnt/config' / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data.encode() if isinstance(data, str) else data)

    def _plug(self, instance, network_info):
        ns = netns(instance)
        ip(f'netns add {ns}')
        ip(f'-n {ns} link set lo up')
        # There is no metadata service, and no packet may go looking for one.
        ip(f'-n {ns} route add prohibit 169.254.0.0/16')
        for index, vif in enumerate(network_info):
            network, eth = vif['network'], f'eth{index}'
            bridge, mtu = network['bridge'], network.get_meta('mtu')
            ip(f'link add {bridge} up type bridge', check=False)
            ip(f'link add {vif["devname"]} mtu {mtu} up master {bridge} '
               f'type veth peer name {eth} mtu {mtu} '
               f'address {vif["address"]} netns {ns}')
            ip(f'-n {ns} link set {eth} up')
            for subnet in network['subnets']:
                prefix = subnet['cidr'].split('/')[1]
                for fixed in subnet['ips']:
                    ip(f'-n {ns} address add {fixed["address"]}/{prefix} '
                       f'dev {eth}')
                gateway = (subnet['gateway'] or {}).get('address')
                if gateway:
                    ip(f'-n {ns} route append default via {gateway} '
                       f'dev {eth} metric {index}')

    def _boot(self, instance, network_info):
        with open(home(instance) / 'console', 'ab') as console:
            return subprocess.Popen(
                ['nsenter', '--net=/run/netns/' + netns(instance),
                 'unshare', '--mount', '--pid', '--uts', '--ipc',
                 '--kill-child', 'bash', GUEST, instance.hostname],
                cwd=home(instance), start_new_session=True,
                env={'PATH': '/usr/local/sbin:/usr/local/bin:/usr/sbin:'
                             '/usr/bin:/sbin:/bin', 'HOME': '/root'},
                stdin=subprocess.DEVNULL, stdout=console, stderr=console)

    def power_on(self, context, instance, network_info,
                 block_device_info=None, accel_info=None):
        self._halt(instance)
        self.guests[instance.uuid] = self._boot(instance, network_info)
        super().power_on(context, instance, network_info)

    def _halt(self, instance):
        guest = self.guests.pop(instance.uuid, None)
        if guest:
            guest.kill()
            guest.wait()

    def power_off(self, instance, timeout=0, retry_interval=0):
        self._halt(instance)
        super().power_off(instance)

    def destroy(self, context, instance, network_info, *args, **kwargs):
        self._halt(instance)
        for vif in network_info or []:
            ip(f'link delete {vif["devname"]}', check=False)
        ip(f'netns delete {netns(instance)}', check=False)
        shutil.rmtree(home(instance), ignore_errors=True)
        super().destroy(context, instance, network_info, *args, **kwargs)

    def attach_volume(self, context, connection_info, instance, mountpoint,
                      disk_bus=None, device_type=None, encryption=None):
        name = pathlib.Path(mountpoint).name
        (home(instance) / 'dev' / name).hardlink_to(
            connection_info['data']['device_path'])
        disk_by_id(instance, connection_info).symlink_to('../../' + name)

    def detach_volume(self, context, connection_info, instance, mountpoint,
                      encryption=None):
        name = pathlib.Path(mountpoint).name
        disk_by_id(instance, connection_info).unlink(missing_ok=True)
        (home(instance) / 'dev' / name).unlink(missing_ok=True)

    def get_console_output(self, context, instance):
        with open(home(instance) / 'console', 'rb') as console:
            console.seek(max(0, console.seek(0, 2) - CONSOLE_BYTES))
            return console.read()
