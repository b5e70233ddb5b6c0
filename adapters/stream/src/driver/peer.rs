//! Letting one GPU's kernels reach another's device memory. Copies between GPUs work without this.

use urox_core::abi::*;
use urox_core::backend::PeerAccess;
use urox_core::{Result, ensure};

use super::{Gpu, Vendor};

impl<D: Vendor> Gpu<D> {
    /// Takes no driver context.
    pub(crate) fn peer_access(&self, peer: &Self) -> Result<PeerAccess> {
        // The drivers refuse the question when both devices are the same.
        if self.api.calls.DeviceGetP2PAttribute.is_none() || self.device == peer.device {
            return Ok(PeerAccess::default());
        }
        let [access, atomics] = D::PEER_ATTRIBUTES.map(|number| self.api.peer_flag(self.device, peer.device, number));
        let access = access?;
        Ok(PeerAccess { access, atomics: access && atomics? })
    }

    pub(crate) fn set_peer_access(&self, peer: &Self, enabled: bool) -> Result<()> {
        ensure!(
            self.peer_access(peer)?.access,
            UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "GPU {} cannot be a peer of GPU {}; copy between them instead",
            self.device,
            peer.device
        );
        let context = peer.context()?;
        D::set_peer_access(self.bind()?, peer.device, context, enabled)
    }
}
