//! The two things that an XRD can define, and the words that Crossplane has for each.

use flatplane_api::xrd;
use flatplane_object::Object;

/// A CRD that an XRD defines, with the controller of its objects.
pub(super) struct Side {
    pub(super) is_claim: bool,
    /// What its objects are called in messages.
    pub(super) noun: &'static str,
    pub(super) finalizer: &'static str,
    pub(super) condition: &'static str,
    /// The condition's reasons.
    pub(super) watching: &'static str,
    pub(super) terminating: &'static str,
    /// The reasons of events.
    pub(super) establish: &'static str,
    pub(super) terminate: &'static str,
    /// Its field of `status.controllers`.
    pub(super) type_field: &'static str,
    pub(super) render: fn(&Object) -> Result<Object, xrd::Error>,
}

pub(super) const COMPOSITE: Side = Side {
    is_claim: false,
    noun: "composite resource",
    finalizer: "defined.apiextensions.crossplane.io",
    condition: "Established",
    watching: "WatchingCompositeResource",
    terminating: "TerminatingCompositeResource",
    establish: "EstablishComposite",
    terminate: "TerminateComposite",
    type_field: "compositeResourceType",
    render: xrd::composite_crd,
};

pub(super) const CLAIM: Side = Side {
    is_claim: true,
    noun: "composite resource claim",
    finalizer: "offered.apiextensions.crossplane.io",
    condition: "Offered",
    watching: "WatchingCompositeResourceClaim",
    terminating: "TerminatingCompositeResourceClaim",
    establish: "OfferClaim",
    terminate: "RedactClaim",
    type_field: "compositeResourceClaimType",
    render: xrd::claim_crd,
};

impl Side {
    pub(super) fn controller_name(&self, xrd: &str) -> String {
        if self.is_claim { crate::claim::controller_name(xrd) } else { crate::composite::controller_name(xrd) }
    }
}
