-- The statements with which release 0.1.0 creates its tables in PostgreSQL.

CREATE TABLE fitline_state (
    id INTEGER NOT NULL,
    schema_version INTEGER NOT NULL,
    deletions BIGINT NOT NULL,
    PRIMARY KEY (id)
);

CREATE TABLE fitline_tenants (
    tenant TEXT NOT NULL,
    created BIGINT NOT NULL,
    stored BIGINT NOT NULL,
    PRIMARY KEY (tenant)
);

CREATE TABLE fitline_names (
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    PRIMARY KEY (tenant, name)
);

CREATE TABLE fitline_models (
    id TEXT NOT NULL,
    tenant TEXT NOT NULL,
    number BIGINT NOT NULL,
    name TEXT,
    version INTEGER,
    created_at TEXT NOT NULL,
    idempotency_key TEXT,
    fingerprint TEXT,
    digest BYTEA NOT NULL,
    record BYTEA NOT NULL,
    PRIMARY KEY (id),
    UNIQUE (tenant, number),
    UNIQUE (tenant, name, version),
    UNIQUE (tenant, idempotency_key)
);
