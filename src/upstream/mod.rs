//! HTTP clients for the services that feed the lake.
