"""A Nova virt driver that boots the image "debian" in QEMU, and any other as namespaces."""
import pathlib

from eventlet.green import subprocess

from nova.api.metadata import base as metadata
from nova.virt import configdrive
from nova.virt import lab_servers
from nova.virt.lab_servers import home, ip

IMAGE = pathlib.Path('/run/lab-cache/vm')


def is_machine(instance):
    return instance.system_metadata.get('image_lab_boot') == 'qemu'


def disk(path, name, serial='', options=''):
    return ['-drive', f'file={path},id={name},if=none,format=raw{options}',
            '-device', f'virtio-blk-pci,drive={name},serial={serial}']


def ephemeral_disk(instance):
    """As the libvirt driver makes one for an image of no stated kind."""
    path = home(instance) / 'ephemeral'
    if not path.exists():
        subprocess.run(['mkfs.vfat', '-n', 'ephemeral0', '-C', path,
                        str(instance.flavor.ephemeral_gb << 20)], check=True)
    return disk(path, 'ephemeral')


def command(instance, network_info):
    words = ['qemu-system-x86_64', '-accel', 'tcg', '-nodefaults', '-display', 'none',
             '-m', str(instance.flavor.memory_mb), '-smp', str(instance.flavor.vcpus),
             '-kernel', IMAGE / 'vmlinuz', '-initrd', IMAGE / 'initrd.img',
             '-append', 'root=/dev/vda rw console=ttyS0', '-device', 'virtio-rng-pci',
             '-serial', f'file:{home(instance)}/console',
             *disk(IMAGE / 'root.img', 'root', options=',snapshot=on')]
    if instance.flavor.ephemeral_gb:
        words += ephemeral_disk(instance)
    for index, link in enumerate(sorted(home(instance).glob('dev/disk/by-id/*'))):
        words += disk(link, f'volume{index}', serial=link.name.removeprefix('virtio-'))
    if (home(instance) / 'config').exists():
        words += disk(home(instance) / 'config', 'config', options=',readonly=on')
    for index, vif in enumerate(network_info):
        words += ['-netdev', f'tap,id=net{index},ifname={vif["devname"]},script=no,downscript=no',
                  '-device', f'virtio-net-pci,netdev=net{index},mac={vif["address"]},romfile=']
    return words


class MachineDriver(lab_servers.NamespaceDriver):
    def _write_config_drive(self, instance, injected_files, network_info):
        if not is_machine(instance):
            return super()._write_config_drive(instance, injected_files, network_info)
        drive = metadata.InstanceMetadata(instance, content=injected_files,
                                          network_info=network_info)
        with configdrive.ConfigDriveBuilder(instance_md=drive) as builder:
            builder.make_drive(str(home(instance) / 'config'))

    def _plug(self, instance, network_info):
        if not is_machine(instance):
            return super()._plug(instance, network_info)
        for vif in network_info:
            bridge, mtu = vif['network']['bridge'], vif['network'].get_meta('mtu')
            ip(f'link add {bridge} up type bridge', check=False)
            ip(f'tuntap add {vif["devname"]} mode tap')
            ip(f'link set {vif["devname"]} mtu {mtu} up master {bridge}')

    def _boot(self, instance, network_info):
        if not is_machine(instance):
            return super()._boot(instance, network_info)
        with open(home(instance) / 'console', 'ab') as console:
            return subprocess.Popen(command(instance, network_info), start_new_session=True,
                                    stdin=subprocess.DEVNULL, stdout=console, stderr=console)
