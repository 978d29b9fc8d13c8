//! Results as text, JSON, SARIF and HTML.

pub mod attribute;
pub mod audit;
pub mod bisect;
pub mod check;
pub mod diff;
pub mod html;
pub mod profile;
pub mod propagate;
pub mod sources;
pub mod table;
pub mod text;
pub mod verify;
