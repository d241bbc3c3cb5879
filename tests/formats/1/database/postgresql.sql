SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.handrail_data_keys (
    id integer NOT NULL,
    sealed bytea
);
CREATE TABLE public.handrail_holdings (
    "user" bytea NOT NULL,
    scope text NOT NULL,
    kind text NOT NULL,
    id text NOT NULL,
    expires double precision NOT NULL
);
CREATE TABLE public.handrail_keys (
    hash text NOT NULL,
    name text NOT NULL,
    team text NOT NULL,
    models json,
    expires double precision,
    metadata json NOT NULL,
    created double precision,
    created_by text NOT NULL,
    revoked double precision,
    revoked_by text NOT NULL
);
CREATE TABLE public.handrail_kinds (
    kind bigint NOT NULL,
    stage text NOT NULL,
    action text NOT NULL,
    key text NOT NULL,
    team text NOT NULL,
    model text NOT NULL,
    status integer NOT NULL,
    last_day date NOT NULL
);
CREATE TABLE public.handrail_requests (
    id bytea NOT NULL,
    kind bigint NOT NULL,
    "user" bytea,
    session text,
    session_name bytea,
    fields bytea NOT NULL
);
CREATE TABLE public.handrail_spend (
    day date NOT NULL,
    team text NOT NULL,
    key text NOT NULL,
    model text NOT NULL,
    requests bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cost bigint NOT NULL
);
CREATE TABLE public.handrail_user_spend (
    day date NOT NULL,
    team text NOT NULL,
    key text NOT NULL,
    "user" bytea NOT NULL,
    requests bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cost bigint NOT NULL
);
CREATE TABLE public.handrail_users (
    "user" bytea NOT NULL,
    name bytea NOT NULL
);
CREATE TABLE public.handrail_versions (
    name text NOT NULL,
    version bigint NOT NULL
);
CREATE TABLE public.handrail_writers (
    id text NOT NULL,
    batch bigint NOT NULL,
    written double precision NOT NULL
);
INSERT INTO public.handrail_data_keys VALUES (0, '\xd225ee2bccd59b60e3b78fb8783d48de8bf07b367a1a615689fe714370d33c10e3dd14ae82c20277e5bead2811bd6388f5a4152f2f11b98f7d757a4bf1253ca85f28ebebbb570699bc387f78cc656108b94d7ff272927b9e735d302b2da4');
INSERT INTO public.handrail_holdings VALUES ('\xec242386dcd049936988905a414c7a6c', 'e50729a75e09757368188cdac146f9d1', 'session', '3ef62333a51caf52dfd894fceb13b1b0', 1801413111.101982);
INSERT INTO public.handrail_keys VALUES ('ab75c3ce87d9170805c5fc2305f7f5e9', 'made', 'data', '["m*"]', 32472230400, '{"plan": "pro"}', 1798734711.067419, 'the-admin', NULL, '');
INSERT INTO public.handrail_keys VALUES ('a18603086e5bdf9df88ccc9f5a083fed', 'support-bot', 'support', NULL, NULL, '{}', NULL, '', 1798734711.0836117, 'the-admin');
INSERT INTO public.handrail_kinds VALUES (-3083357126614843404, '', '', 'made', 'data', 'm', 200, '2026-12-31');
INSERT INTO public.handrail_kinds VALUES (-3083357126614843404, 'pii', 'pseudonymize', 'made', 'data', 'm', 200, '2026-12-31');
INSERT INTO public.handrail_requests VALUES ('\x663f08f7fef7d4cc42621e90', -3083357126614843404, '\xec242386dcd049936988905a414c7a6c', '3ef62333a51caf52dfd894fceb13b1b0', '\xaae59f3001e6fb8c14b49f9801045e32', '\x7b22726571756573745f6964223a227265715f363633663038663766656637643463633432363231653930222c22726f757465223a2263686174222c226d6f64656c223a226d222c22737461747573223a3230302c226572726f72223a6e756c6c2c2273747265616d223a66616c73652c226b6579223a226d616465222c227465616d223a2264617461222c2273657373696f6e223a223365663632333333613531636166353264666438393466636562313362316230222c226475726174696f6e5f6d73223a342e382c22617474656d707473223a5b7b22757073747265616d223a226563686f222c226f7574636f6d65223a226f6b227d5d2c2268696464656e5f7475726e73223a302c226465636973696f6e73223a5b7b227374616765223a22706969222c22616374696f6e223a2270736575646f6e796d697a65222c226d6f6465223a22656e666f726365222c22636f756e74223a317d5d2c22656e746974696573223a7b22454d41494c5f41444452455353223a317d2c22746f6b656e73223a7b7d2c22636f7374223a302e3036332c2274726163655f6964223a6e756c6c2c22617070726f76616c73223a5b5d2c227370656e64223a7b226d223a5b31372c32332c36333030303030305d7d7d');
INSERT INTO public.handrail_spend VALUES ('2026-12-31', 'data', 'made', 'm', 1, 17, 23, 63000000);
INSERT INTO public.handrail_user_spend VALUES ('2026-12-31', 'data', 'made', '\xec242386dcd049936988905a414c7a6c', 1, 17, 23, 63000000);
INSERT INTO public.handrail_users VALUES ('\xec242386dcd049936988905a414c7a6c', '\x4dad486961bebf7ec4972871f4a80f2ce99405813863d6946f535e86a3012bf6584b');
INSERT INTO public.handrail_versions VALUES ('schema', 1);
INSERT INTO public.handrail_versions VALUES ('keys', 1798734711080589689);
INSERT INTO public.handrail_writers VALUES ('100bf7f144521cfc7ebf606c51ad471a', 1, 1798734711.101982);
ALTER TABLE ONLY public.handrail_data_keys
    ADD CONSTRAINT handrail_data_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.handrail_holdings
    ADD CONSTRAINT handrail_holdings_pkey PRIMARY KEY ("user", scope, kind, id);
ALTER TABLE ONLY public.handrail_keys
    ADD CONSTRAINT handrail_keys_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.handrail_kinds
    ADD CONSTRAINT handrail_kinds_pkey PRIMARY KEY (kind, stage, action);
ALTER TABLE ONLY public.handrail_requests
    ADD CONSTRAINT handrail_requests_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.handrail_spend
    ADD CONSTRAINT handrail_spend_pkey PRIMARY KEY (day, team, key, model);
ALTER TABLE ONLY public.handrail_user_spend
    ADD CONSTRAINT handrail_user_spend_pkey PRIMARY KEY (day, team, key, "user");
ALTER TABLE ONLY public.handrail_users
    ADD CONSTRAINT handrail_users_pkey PRIMARY KEY ("user");
ALTER TABLE ONLY public.handrail_versions
    ADD CONSTRAINT handrail_versions_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.handrail_writers
    ADD CONSTRAINT handrail_writers_pkey PRIMARY KEY (id);
CREATE INDEX handrail_requests_by_kind ON public.handrail_requests USING btree (kind, id);
CREATE INDEX handrail_requests_by_session ON public.handrail_requests USING btree (session, id) WHERE (session IS NOT NULL);
CREATE INDEX handrail_requests_by_session_name ON public.handrail_requests USING btree (session_name, id) WHERE (session_name IS NOT NULL);
CREATE INDEX handrail_requests_by_user ON public.handrail_requests USING btree ("user", id) WHERE ("user" IS NOT NULL);
