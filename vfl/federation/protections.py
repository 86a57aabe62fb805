"""The two protections, by name."""

from vfl.federation.cross import Protection, ProtectionName
from vfl.federation.net import Net
from vfl.federation.paillier.protection import PaillierProtection
from vfl.federation.shares.protection import SharesProtection
from vfl.store.files import Vault


def protection_for(name: ProtectionName, net: Net, vault: Vault) -> Protection:
    """`vault` is where the party keeps work that later jobs on the same rows can reuse."""
    return SharesProtection(net) if name == "shares" else PaillierProtection(net, vault)
