//! The shape of the source: what is public, and which way imports point.
#![allow(clippy::unwrap_used)]

mod layers;
mod public_api;
