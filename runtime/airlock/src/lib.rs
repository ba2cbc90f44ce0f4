//! A client for Airlock gates that verifies their receipts.
