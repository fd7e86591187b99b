-- What release 0.2.0 wrote for the transcripts beside this file: one Claude Code session was
-- resumed under a ceiling of $0.50, and then `orstrum report --all` was run.
BEGIN TRANSACTION;
CREATE TABLE accounts (id TEXT PRIMARY KEY, state TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "accounts" VALUES('/tmp/old-home/.claude','{"readings":{},"anchors":{},"pairs":{},"peaks":{}}');
CREATE TABLE agents (
        id INTEGER PRIMARY KEY, session TEXT NOT NULL, name TEXT NOT NULL,
        state TEXT NOT NULL DEFAULT '{}', UNIQUE (session, name)
    );
INSERT INTO "agents" VALUES(1,'440d86b5-cee6-53d2-9886-2fb8fb6c523f','','{"failed":[],"tool_nanos":{},"surcharge_nanos":{},"loops":{},"bloat":{},"estimate_nanos":189600000,"usual_nanos":25800000,"begun":true,"closing_under":500000000,"told":"wrap_up","pause_steps":0}');
INSERT INTO "agents" VALUES(2,'2c6a07c5-b959-5d6d-8924-082de92600bd','','{}');
INSERT INTO "agents" VALUES(3,'84865b36-daa9-51a8-936a-99a24788bf1f','','{}');
INSERT INTO "agents" VALUES(4,'f75162ba-b1f7-590e-ae0d-1a1f497980c4','','{}');
INSERT INTO "agents" VALUES(5,'4c128810-5b69-573d-9f85-fb89bcbf55aa','','{}');
INSERT INTO "agents" VALUES(6,'de91e342-1abc-5d97-b1de-39d68e937b97','','{}');
INSERT INTO "agents" VALUES(7,'f636bff3-71b3-5c91-af1f-99ef6f564d5c','','{}');
INSERT INTO "agents" VALUES(8,'046d59a4-7184-57ed-8e9e-aa2a1bb25d60','','{}');
INSERT INTO "agents" VALUES(9,'35821572-de0d-5910-a33d-45145843571f','','{}');
INSERT INTO "agents" VALUES(10,'c595d4be-c2ca-5bb7-9f77-b9e80b8bead0','','{}');
INSERT INTO "agents" VALUES(11,'6859b53a-675c-5be4-b543-9078a7b76d88','','{}');
INSERT INTO "agents" VALUES(12,'5353cc5f-981a-52b9-af53-8a260568c320','','{}');
INSERT INTO "agents" VALUES(13,'f6112d32-8f92-5d24-85aa-466f9cf387bc','','{}');
INSERT INTO "agents" VALUES(14,'ad3e86f4-2288-5223-ae2f-e3241b4c4b01','','{}');
INSERT INTO "agents" VALUES(15,'1018a704-1e67-5ccc-a116-d1b8caf8bbb1','','{}');
INSERT INTO "agents" VALUES(16,'c6cd002a-3180-5ec0-ba4e-88b968c1430f','','{}');
CREATE TABLE amendments (
        session TEXT NOT NULL, agent TEXT NOT NULL, input INTEGER NOT NULL,
        cache_read INTEGER NOT NULL, cache_write INTEGER NOT NULL, output INTEGER NOT NULL,
        applied INTEGER NOT NULL,
        PRIMARY KEY (session, agent, input, cache_read, cache_write, output)
    ) WITHOUT ROWID;
CREATE TABLE audit (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, at_ms INTEGER NOT NULL, session TEXT NOT NULL,
        agent TEXT NOT NULL, type TEXT NOT NULL, decision TEXT NOT NULL, reason TEXT NOT NULL,
        inputs TEXT NOT NULL, measured_ms INTEGER, policy TEXT NOT NULL, prices TEXT NOT NULL,
        version TEXT NOT NULL, cost INTEGER, total INTEGER, ceiling INTEGER,
        duration_us INTEGER NOT NULL, hash BLOB NOT NULL
    );
INSERT INTO "audit" VALUES(1,1798893722552,'440d86b5-cee6-53d2-9886-2fb8fb6c523f','','policy','pinned','The policy was read and validated.','{"sources":["/tmp/old-home/.config/orstrum/policy.json"],"errors":0}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',NULL,NULL,NULL,272418,X'89DC403AFCA9BCE4A3C435A31E44EB0D');
INSERT INTO "audit" VALUES(2,1798893722552,'440d86b5-cee6-53d2-9886-2fb8fb6c523f','','spend','recorded','','{"requests":6}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',546300000,546300000,500000000,272418,X'7446AA3F8A1A22BE659575BFD60060E8');
INSERT INTO "audit" VALUES(3,1798893722552,'440d86b5-cee6-53d2-9886-2fb8fb6c523f','','mode','wrap_up','Orstrum budget: week ? · 5h ? · unmeasured · session $0.55 of $0.50 · mode wrap_up (orstrum skill).','{"key":"ceilings.session_usd","was":null,"now":1798893722.5518675,"weeks":[],"five_hours":[],"allowances":[{"key":"ceilings.session_usd","ceiling":500000000,"spent":546300000,"reserved":0,"estimate":189600000}],"usual":25800000,"closing":false}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',NULL,546300000,500000000,272418,X'DA848CD8131D403E3C045BFBBC13FA67');
INSERT INTO "audit" VALUES(4,1798893722860,'2c6a07c5-b959-5d6d-8924-082de92600bd','','spend','recorded','','{"requests":10}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',2700000000,2700000000,NULL,1180,X'C57A728C5ED6897EDAC0322AC871AC26');
INSERT INTO "audit" VALUES(5,1798893722860,'84865b36-daa9-51a8-936a-99a24788bf1f','','spend','recorded','','{"requests":1}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',120020000,120020000,NULL,1180,X'33E1F02CD7EE65840BFDAAEF8311B68E');
INSERT INTO "audit" VALUES(6,1798893722860,'f75162ba-b1f7-590e-ae0d-1a1f497980c4','','spend','recorded','','{"requests":1}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',13500000,13500000,NULL,1180,X'2558647F221D36D14AA8275EE9CBC5BF');
INSERT INTO "audit" VALUES(7,1798893722860,'4c128810-5b69-573d-9f85-fb89bcbf55aa','','spend','recorded','','{"requests":1}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',57000000,57000000,NULL,1180,X'EB4661109C71AA4BB4517A24071FF473');
INSERT INTO "audit" VALUES(8,1798893722872,'de91e342-1abc-5d97-b1de-39d68e937b97','','spend','recorded','','{"requests":1}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',115000000,115000000,NULL,642,X'6C4B91BE38B9632E28D9DA1FE38215D8');
INSERT INTO "audit" VALUES(9,1798893722872,'f636bff3-71b3-5c91-af1f-99ef6f564d5c','','spend','recorded','','{"requests":2}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',184500000,184500000,NULL,642,X'973DEABF2A675CA52953D853E7057ACB');
INSERT INTO "audit" VALUES(10,1798893722872,'046d59a4-7184-57ed-8e9e-aa2a1bb25d60','','spend','recorded','','{"requests":3}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',208000000,208000000,NULL,642,X'6475D6FA3D8912BF66921DF25ED0A54E');
INSERT INTO "audit" VALUES(11,1798893722872,'35821572-de0d-5910-a33d-45145843571f','','spend','recorded','','{"requests":3}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',210530000,210530000,NULL,642,X'24EB620CF81723D27852BBC3617A1BD8');
INSERT INTO "audit" VALUES(12,1798893722872,'c595d4be-c2ca-5bb7-9f77-b9e80b8bead0','','spend','recorded','','{"requests":3}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',209265000,209265000,NULL,642,X'3C7742068EAD3331DA883DFEC44BD016');
INSERT INTO "audit" VALUES(13,1798893722872,'6859b53a-675c-5be4-b543-9078a7b76d88','','spend','recorded','','{"requests":1}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',69500000,69500000,NULL,642,X'929F5733B6E598F2F8A18EAC3A51331C');
INSERT INTO "audit" VALUES(14,1798893722872,'5353cc5f-981a-52b9-af53-8a260568c320','','spend','recorded','','{"requests":2}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',184500000,184500000,NULL,642,X'3E669E2F31D64FEE3D9D981D8518A148');
INSERT INTO "audit" VALUES(15,1798893722872,'f6112d32-8f92-5d24-85aa-466f9cf387bc','','spend','recorded','','{"requests":1}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',60000000,60000000,NULL,642,X'FE769A39AA9824F8DDFB66CA4800CEF1');
INSERT INTO "audit" VALUES(16,1798893722872,'ad3e86f4-2288-5223-ae2f-e3241b4c4b01','','spend','recorded','','{"requests":4}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',301000000,301000000,NULL,642,X'BF90ECFC5DCA9A5BFE15B99CAE14CABB');
INSERT INTO "audit" VALUES(17,1798893722872,'1018a704-1e67-5ccc-a116-d1b8caf8bbb1','','spend','recorded','','{"requests":2}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',369000000,369000000,NULL,642,X'EA26868A3E4D8BAE4454D499E6BD1E9F');
INSERT INTO "audit" VALUES(18,1798893722872,'c6cd002a-3180-5ec0-ba4e-88b968c1430f','','spend','recorded','','{"requests":2}',NULL,'02b3ab0259002231','2027-01-02','0.2.0',369000000,369000000,NULL,642,X'FED7D41BB2255260EBBB92A42B42356D');
CREATE TABLE cursors (
        path TEXT PRIMARY KEY, position INTEGER NOT NULL, memo TEXT NOT NULL,
        skipped INTEGER NOT NULL
    ) WITHOUT ROWID;
INSERT INTO "cursors" VALUES('/tmp/old-home/.claude/projects/-home-dev-shop/2c6a07c5-b959-5d6d-8924-082de92600bd.jsonl',5010,'{"began":1791280800.0}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.claude/projects/-home-dev-shop/440d86b5-cee6-53d2-9886-2fb8fb6c523f.jsonl',3036,'{"began":1791280820.0}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.claude/projects/-home-dev-shop/4c128810-5b69-573d-9f85-fb89bcbf55aa.jsonl',1886,'{"began":1791280820.0}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.claude/projects/-home-dev-shop/84865b36-daa9-51a8-936a-99a24788bf1f.jsonl',844,'{"began":1791280820.0}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.claude/projects/-home-dev-shop/b72f1bcd-e229-57e2-bb24-d01077785f16.jsonl',1581,'{"began":1791280820.0}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.claude/projects/-home-dev-shop/f75162ba-b1f7-590e-ae0d-1a1f497980c4.jsonl',1057,'{"began":1791280820.0}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.codex/sessions/2026/06/05/rollout-2026-06-05T10-00-00-046d59a4-7184-57ed-8e9e-aa2a1bb25d60.jsonl',2235,'{"began":1780653600.0,"thread":"046d59a4-7184-57ed-8e9e-aa2a1bb25d60","project":"/home/dev/shop","session":"046d59a4-7184-57ed-8e9e-aa2a1bb25d60","lineage":"046d59a4-7184-57ed-8e9e-aa2a1bb25d60","itemised":false,"model":"gpt-5.4","response":"046d59a4-7184-57ed-8e9e-aa2a1bb25d60 142000 3400"}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.codex/sessions/2026/06/05/rollout-2026-06-05T10-00-00-35821572-de0d-5910-a33d-45145843571f.jsonl',2235,'{"began":1780653600.0,"thread":"35821572-de0d-5910-a33d-45145843571f","project":"/home/dev/shop","session":"35821572-de0d-5910-a33d-45145843571f","lineage":"35821572-de0d-5910-a33d-45145843571f","itemised":false,"model":"gpt-5.4","response":"35821572-de0d-5910-a33d-45145843571f 143000 3402"}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.codex/sessions/2026/06/05/rollout-2026-06-05T10-00-00-c595d4be-c2ca-5bb7-9f77-b9e80b8bead0.jsonl',2235,'{"began":1780653600.0,"thread":"c595d4be-c2ca-5bb7-9f77-b9e80b8bead0","project":"/home/dev/shop","session":"c595d4be-c2ca-5bb7-9f77-b9e80b8bead0","lineage":"c595d4be-c2ca-5bb7-9f77-b9e80b8bead0","itemised":false,"model":"gpt-5.4","response":"c595d4be-c2ca-5bb7-9f77-b9e80b8bead0 142500 3401"}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.codex/sessions/2026/06/05/rollout-2026-06-05T10-00-00-de91e342-1abc-5d97-b1de-39d68e937b97.jsonl',985,'{"began":1780653600.0,"thread":"de91e342-1abc-5d97-b1de-39d68e937b97","project":"/home/dev/shop","session":"de91e342-1abc-5d97-b1de-39d68e937b97","lineage":"de91e342-1abc-5d97-b1de-39d68e937b97","itemised":false,"model":"gpt-5.4","response":"de91e342-1abc-5d97-b1de-39d68e937b97 40000 1000"}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.codex/sessions/2026/06/05/rollout-2026-06-05T10-00-00-f636bff3-71b3-5c91-af1f-99ef6f564d5c.jsonl',1421,'{"began":1780653600.0,"thread":"f636bff3-71b3-5c91-af1f-99ef6f564d5c","project":"/home/dev/shop","session":"f636bff3-71b3-5c91-af1f-99ef6f564d5c","lineage":"f636bff3-71b3-5c91-af1f-99ef6f564d5c","itemised":false,"model":"gpt-5.4","response":"f636bff3-71b3-5c91-af1f-99ef6f564d5c 90000 3000"}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.codex/sessions/2026/06/06/rollout-2026-06-06T10-00-00-6859b53a-675c-5be4-b543-9078a7b76d88.jsonl',2128,'{"began":1780740000.0,"thread":"6859b53a-675c-5be4-b543-9078a7b76d88","project":"/home/dev/shop","session":"6859b53a-675c-5be4-b543-9078a7b76d88","lineage":"de91e342-1abc-5d97-b1de-39d68e937b97","itemised":false,"model":"gpt-5.4","response":"de91e342-1abc-5d97-b1de-39d68e937b97 90000 3000"}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.codex/sessions/2026/06/06/rollout-2026-06-06T10-00-00-d3535083-7930-59a1-bc08-f46210b20c1b.jsonl',2128,'{"began":1780740000.0,"thread":"d3535083-7930-59a1-bc08-f46210b20c1b","project":"/home/dev/shop","session":"d3535083-7930-59a1-bc08-f46210b20c1b","lineage":"de91e342-1abc-5d97-b1de-39d68e937b97","itemised":false,"model":"gpt-5.4","response":"de91e342-1abc-5d97-b1de-39d68e937b97 90000 3000"}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.codex/sessions/2026/06/20/rollout-2026-06-20T10-00-00-5353cc5f-981a-52b9-af53-8a260568c320.jsonl',1421,'{"began":1781949600.0,"thread":"5353cc5f-981a-52b9-af53-8a260568c320","project":"/home/dev/shop","session":"5353cc5f-981a-52b9-af53-8a260568c320","lineage":"5353cc5f-981a-52b9-af53-8a260568c320","itemised":false,"model":"gpt-5.4","response":"5353cc5f-981a-52b9-af53-8a260568c320 90000 3000"}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.codex/sessions/2026/06/25/rollout-2026-06-25T10-00-00-f6112d32-8f92-5d24-85aa-466f9cf387bc.jsonl',2473,'{"began":1782381600.0,"thread":"f6112d32-8f92-5d24-85aa-466f9cf387bc","project":"/home/dev/shop","session":"f6112d32-8f92-5d24-85aa-466f9cf387bc","lineage":"5353cc5f-981a-52b9-af53-8a260568c320","itemised":false,"model":"gpt-5.4","response":"5353cc5f-981a-52b9-af53-8a260568c320 150000 4200"}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.codex/sessions/2026/06/27/rollout-2026-06-27T10-00-00-ad3e86f4-2288-5223-ae2f-e3241b4c4b01.jsonl',3525,'{"began":1782554400.0,"thread":"ad3e86f4-2288-5223-ae2f-e3241b4c4b01","project":"/home/dev/shop","session":"ad3e86f4-2288-5223-ae2f-e3241b4c4b01","lineage":"f6112d32-8f92-5d24-85aa-466f9cf387bc","itemised":false,"model":"gpt-5.4","response":"f6112d32-8f92-5d24-85aa-466f9cf387bc 220000 5000"}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.codex/sessions/2026/12/10/rollout-2026-12-10T10-00-00-1018a704-1e67-5ccc-a116-d1b8caf8bbb1.jsonl',2364,'{"began":1796896800.0,"thread":"1018a704-1e67-5ccc-a116-d1b8caf8bbb1","project":"/home/dev/shop","session":"1018a704-1e67-5ccc-a116-d1b8caf8bbb1","lineage":"1018a704-1e67-5ccc-a116-d1b8caf8bbb1","itemised":true,"model":"gpt-5.5","response":"resp_1018a704_2"}',0);
INSERT INTO "cursors" VALUES('/tmp/old-home/.codex/sessions/2026/12/10/rollout-2026-12-10T10-00-00-c6cd002a-3180-5ec0-ba4e-88b968c1430f.jsonl',2368,'{"began":1796896800.0,"thread":"c6cd002a-3180-5ec0-ba4e-88b968c1430f","project":"/home/dev/shop","session":"c6cd002a-3180-5ec0-ba4e-88b968c1430f","lineage":"c6cd002a-3180-5ec0-ba4e-88b968c1430f","itemised":true,"model":"gpt-5.5","response":"resp_c6cd002a_2"}',0);
CREATE TABLE hourly_spend (
        hour INTEGER NOT NULL, account TEXT NOT NULL, nanos INTEGER NOT NULL,
        plan_nanos INTEGER NOT NULL, PRIMARY KEY (hour, account)
    ) WITHOUT ROWID;
INSERT INTO "hourly_spend" VALUES(494626,'/tmp/old-home/.codex',927295000,927295000);
INSERT INTO "hourly_spend" VALUES(494650,'/tmp/old-home/.codex',69500000,69500000);
INSERT INTO "hourly_spend" VALUES(494986,'/tmp/old-home/.codex',184500000,184500000);
INSERT INTO "hourly_spend" VALUES(495106,'/tmp/old-home/.codex',60000000,60000000);
INSERT INTO "hourly_spend" VALUES(495154,'/tmp/old-home/.codex',301000000,301000000);
INSERT INTO "hourly_spend" VALUES(497578,'/tmp/old-home/.claude',3436820000,3436820000);
INSERT INTO "hourly_spend" VALUES(499138,'/tmp/old-home/.codex',738000000,738000000);
CREATE TABLE layers (name TEXT PRIMARY KEY, last_valid TEXT NOT NULL);
INSERT INTO "layers" VALUES('/tmp/old-home/.config/orstrum/policy.json','{"ceilings":{"session_usd":0.5}}');
CREATE TABLE policies (hash TEXT PRIMARY KEY, policy TEXT NOT NULL);
INSERT INTO "policies" VALUES('02b3ab0259002231','{"version":1,"week":{"conserve_at":50,"wrap_up_at":80,"wrap_up_min_hours_to_reset":24,"pace":false},"five_hour":{"pause_at":90,"enforce":false,"resume":false},"loop":{"failing_edits":3,"repeated_errors":3,"block_ignored":true},"tampering":{"enabled":true},"bloat":{"context_tokens":400000,"tool_output_kb":1024},"usage":{"refresh_minutes":15},"budget":{"week_usd":null,"five_hour_usd":null},"ceilings":{"session_usd":0.5,"subagent_usd":null,"tool_usd":{},"alert_usd_per_minute":null,"retry_surcharge":0.5,"fail_closed":true},"scope":{"tools":null,"paths":null},"prices":{"models":{},"tools":{}}}');
CREATE TABLE pricings (
        model TEXT NOT NULL, price TEXT NOT NULL, agent INTEGER NOT NULL,
        PRIMARY KEY (model, price, agent)
    ) WITHOUT ROWID;
INSERT INTO "pricings" VALUES('claude-opus-4-8','list',3);
INSERT INTO "pricings" VALUES('claude-sonnet-4-6','list',1);
INSERT INTO "pricings" VALUES('claude-sonnet-4-6','list',4);
INSERT INTO "pricings" VALUES('claude-sonnet-4-6','list',5);
INSERT INTO "pricings" VALUES('glm-5.1','assumed',2);
INSERT INTO "pricings" VALUES('gpt-5.4','list',6);
INSERT INTO "pricings" VALUES('gpt-5.4','list',7);
INSERT INTO "pricings" VALUES('gpt-5.4','list',8);
INSERT INTO "pricings" VALUES('gpt-5.4','list',9);
INSERT INTO "pricings" VALUES('gpt-5.4','list',10);
INSERT INTO "pricings" VALUES('gpt-5.4','list',11);
INSERT INTO "pricings" VALUES('gpt-5.4','list',12);
INSERT INTO "pricings" VALUES('gpt-5.4','list',13);
INSERT INTO "pricings" VALUES('gpt-5.4','list',14);
INSERT INTO "pricings" VALUES('gpt-5.5','list',15);
INSERT INTO "pricings" VALUES('gpt-5.5','list',16);
CREATE TABLE requests (
        key TEXT NOT NULL UNIQUE, agent INTEGER NOT NULL, at REAL NOT NULL, model TEXT NOT NULL,
        input INTEGER NOT NULL, output INTEGER NOT NULL, cache_read INTEGER NOT NULL,
        cache_write INTEGER NOT NULL, cache_write_1h INTEGER NOT NULL,
        web_searches INTEGER NOT NULL, context INTEGER NOT NULL, fast INTEGER NOT NULL,
        us_only INTEGER NOT NULL, side INTEGER NOT NULL, plan INTEGER NOT NULL,
        nanos INTEGER NOT NULL, call_ids TEXT NOT NULL, tools TEXT NOT NULL,
        copied INTEGER NOT NULL DEFAULT 0, assumed INTEGER NOT NULL DEFAULT 0
    );
INSERT INTO "requests" VALUES('msg_gw1',1,1791280820.0,'claude-sonnet-4-6',52100,0,0,0,0,0,0,0,0,0,1,156300000,'','',0,0);
INSERT INTO "requests" VALUES('msg_gw1 (2100, 48000, 0)',1,1791280820.0,'claude-sonnet-4-6',2100,300,48000,0,0,0,0,0,0,0,1,25200000,'','',0,0);
INSERT INTO "requests" VALUES('msg_gw2',1,1791280840.0,'claude-sonnet-4-6',52200,0,0,0,0,0,0,0,0,0,1,156600000,'','',0,0);
INSERT INTO "requests" VALUES('msg_gw2 (2200, 48000, 0)',1,1791280840.0,'claude-sonnet-4-6',2200,300,48000,0,0,0,0,0,0,0,1,25500000,'','',0,0);
INSERT INTO "requests" VALUES('msg_gw3',1,1791280860.0,'claude-sonnet-4-6',52300,0,0,0,0,0,0,0,0,0,1,156900000,'','',0,0);
INSERT INTO "requests" VALUES('msg_gw3 (2300, 48000, 0)',1,1791280860.0,'claude-sonnet-4-6',2300,300,48000,0,0,0,0,0,0,0,1,25800000,'','',0,0);
INSERT INTO "requests" VALUES('msg_gl0',2,1791280800.0,'glm-5.1',20000,2000,150000,0,0,0,0,0,0,0,1,270000000,'','',0,1);
INSERT INTO "requests" VALUES('msg_gl1',2,1791280820.0,'glm-5.1',20000,2000,150000,0,0,0,0,0,0,0,1,270000000,'','',0,1);
INSERT INTO "requests" VALUES('msg_gl2',2,1791280840.0,'glm-5.1',20000,2000,150000,0,0,0,0,0,0,0,1,270000000,'','',0,1);
INSERT INTO "requests" VALUES('msg_gl3',2,1791280860.0,'glm-5.1',20000,2000,150000,0,0,0,0,0,0,0,1,270000000,'','',0,1);
INSERT INTO "requests" VALUES('msg_gl4',2,1791280880.0,'glm-5.1',20000,2000,150000,0,0,0,0,0,0,0,1,270000000,'','',0,1);
INSERT INTO "requests" VALUES('msg_gl5',2,1791280900.0,'glm-5.1',20000,2000,150000,0,0,0,0,0,0,0,1,270000000,'','',0,1);
INSERT INTO "requests" VALUES('msg_gl6',2,1791280920.0,'glm-5.1',20000,2000,150000,0,0,0,0,0,0,0,1,270000000,'','',0,1);
INSERT INTO "requests" VALUES('msg_gl7',2,1791280940.0,'glm-5.1',20000,2000,150000,0,0,0,0,0,0,0,1,270000000,'','',0,1);
INSERT INTO "requests" VALUES('msg_gl8',2,1791280960.0,'glm-5.1',20000,2000,150000,0,0,0,0,0,0,0,1,270000000,'','',0,1);
INSERT INTO "requests" VALUES('msg_gl9',2,1791280980.0,'glm-5.1',20000,2000,150000,0,0,0,0,0,0,0,1,270000000,'','',0,1);
INSERT INTO "requests" VALUES('msg_f1',3,1791280820.0,'claude-opus-4-8',4,3000,90000,0,0,0,90004,0,0,0,1,120020000,'','',0,0);
INSERT INTO "requests" VALUES('msg_relay',4,1791280820.0,'claude-sonnet-4-6',3000,300,0,0,0,0,0,0,0,0,1,13500000,'','',0,0);
INSERT INTO "requests" VALUES('msg_pg1',5,1791280820.0,'claude-sonnet-4-6',1000,2000,30000,4000,0,0,0,0,0,0,1,57000000,'','',0,0);
INSERT INTO "requests" VALUES('de91e342-1abc-5d97-b1de-39d68e937b97 40000 1000',6,1780653615.0,'gpt-5.4',40000,1000,0,0,0,0,0,0,0,0,1,115000000,'','',0,0);
INSERT INTO "requests" VALUES('f636bff3-71b3-5c91-af1f-99ef6f564d5c 40000 1000',7,1780653615.0,'gpt-5.4',40000,1000,0,0,0,0,0,0,0,0,1,115000000,'','',0,0);
INSERT INTO "requests" VALUES('f636bff3-71b3-5c91-af1f-99ef6f564d5c 90000 3000',7,1780653620.0,'gpt-5.4',12000,2000,38000,0,0,0,0,0,0,0,1,69500000,'','',0,0);
INSERT INTO "requests" VALUES('046d59a4-7184-57ed-8e9e-aa2a1bb25d60 40000 1000',8,1780653600.0,'gpt-5.4',40000,1000,0,0,0,0,0,0,0,0,1,115000000,'','',0,0);
INSERT INTO "requests" VALUES('046d59a4-7184-57ed-8e9e-aa2a1bb25d60 90000 3000',8,1780653600.0,'gpt-5.4',12000,2000,38000,0,0,0,0,0,0,0,1,69500000,'','',0,0);
INSERT INTO "requests" VALUES('046d59a4-7184-57ed-8e9e-aa2a1bb25d60 142000 3400',8,1780653645.0,'gpt-5.4',2000,400,50000,0,0,0,0,0,0,0,1,23500000,'','',0,0);
INSERT INTO "requests" VALUES('35821572-de0d-5910-a33d-45145843571f 40000 1000',9,1780653600.0,'gpt-5.4',40000,1000,0,0,0,0,0,0,0,0,1,115000000,'','',0,0);
INSERT INTO "requests" VALUES('35821572-de0d-5910-a33d-45145843571f 90000 3000',9,1780653600.0,'gpt-5.4',12000,2000,38000,0,0,0,0,0,0,0,1,69500000,'','',0,0);
INSERT INTO "requests" VALUES('35821572-de0d-5910-a33d-45145843571f 143000 3402',9,1780653645.0,'gpt-5.4',3000,402,50000,0,0,0,0,0,0,0,1,26030000,'','',0,0);
INSERT INTO "requests" VALUES('c595d4be-c2ca-5bb7-9f77-b9e80b8bead0 40000 1000',10,1780653600.0,'gpt-5.4',40000,1000,0,0,0,0,0,0,0,0,1,115000000,'','',0,0);
INSERT INTO "requests" VALUES('c595d4be-c2ca-5bb7-9f77-b9e80b8bead0 90000 3000',10,1780653600.0,'gpt-5.4',12000,2000,38000,0,0,0,0,0,0,0,1,69500000,'','',0,0);
INSERT INTO "requests" VALUES('c595d4be-c2ca-5bb7-9f77-b9e80b8bead0 142500 3401',10,1780653645.0,'gpt-5.4',2500,401,50000,0,0,0,0,0,0,0,1,24765000,'','',0,0);
INSERT INTO "requests" VALUES('de91e342-1abc-5d97-b1de-39d68e937b97 90000 3000',11,1780740045.0,'gpt-5.4',12000,2000,38000,0,0,0,0,0,0,0,1,69500000,'','',0,0);
INSERT INTO "requests" VALUES('5353cc5f-981a-52b9-af53-8a260568c320 40000 1000',12,1781949615.0,'gpt-5.4',40000,1000,0,0,0,0,0,0,0,0,1,115000000,'','',0,0);
INSERT INTO "requests" VALUES('5353cc5f-981a-52b9-af53-8a260568c320 90000 3000',12,1781949620.0,'gpt-5.4',12000,2000,38000,0,0,0,0,0,0,0,1,69500000,'','',0,0);
INSERT INTO "requests" VALUES('5353cc5f-981a-52b9-af53-8a260568c320 150000 4200',13,1782381645.0,'gpt-5.4',12000,1200,48000,0,0,0,0,0,0,0,1,60000000,'','',0,0);
INSERT INTO "requests" VALUES('f6112d32-8f92-5d24-85aa-466f9cf387bc 40000 1000',14,1782554400.0,'gpt-5.4',40000,1000,0,0,0,0,0,0,0,0,1,115000000,'','',0,0);
INSERT INTO "requests" VALUES('f6112d32-8f92-5d24-85aa-466f9cf387bc 90000 3000',14,1782554400.0,'gpt-5.4',12000,2000,38000,0,0,0,0,0,0,0,1,69500000,'','',0,0);
INSERT INTO "requests" VALUES('f6112d32-8f92-5d24-85aa-466f9cf387bc 150000 4200',14,1782554400.0,'gpt-5.4',12000,1200,48000,0,0,0,0,0,0,0,1,60000000,'','',0,0);
INSERT INTO "requests" VALUES('f6112d32-8f92-5d24-85aa-466f9cf387bc 220000 5000',14,1782554445.0,'gpt-5.4',12000,800,58000,0,0,0,0,0,0,0,1,56500000,'','',0,0);
INSERT INTO "requests" VALUES('resp_1018a704_1',15,1796896820.0,'gpt-5.5',40000,1000,0,0,0,0,0,0,0,0,1,230000000,'','',0,0);
INSERT INTO "requests" VALUES('resp_1018a704_2',15,1796896830.0,'gpt-5.5',12000,2000,38000,0,0,0,0,0,0,0,1,139000000,'','',0,0);
INSERT INTO "requests" VALUES('resp_c6cd002a_1',16,1796896820.0,'gpt-5.5',40000,1000,0,0,0,0,0,0,0,0,1,230000000,'','',0,0);
INSERT INTO "requests" VALUES('resp_c6cd002a_2',16,1796896830.0,'gpt-5.5',12000,2000,38000,0,0,0,0,0,0,0,1,139000000,'','',0,0);
CREATE TABLE resolutions (inputs TEXT PRIMARY KEY, result TEXT NOT NULL);
INSERT INTO "resolutions" VALUES('0.2.0 52dd0eb2335609cc','{"notes":[],"valid":{"/tmp/old-home/.config/orstrum/policy.json":{"ceilings":{"session_usd":0.5}}},"hash":"02b3ab0259002231"}');
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, host TEXT NOT NULL, account TEXT NOT NULL, directory TEXT NOT NULL,
        seen_at REAL NOT NULL DEFAULT 0, pin TEXT,
        state TEXT NOT NULL DEFAULT '{}', followed TEXT NOT NULL DEFAULT '{}'
    );
INSERT INTO "sessions" VALUES('440d86b5-cee6-53d2-9886-2fb8fb6c523f','claude','/tmp/old-home/.claude','/tmp/old-home',1.798893722551867485e+09,'{"hash":"02b3ab0259002231","places":{"user_file":"/tmp/old-home/.config/orstrum/policy.json","directory":"/tmp/old-home","environment":""},"root":"/tmp/old-home","seen":"52dd0eb2335609cc","sources":["/tmp/old-home/.config/orstrum/policy.json"],"errors":[],"notes":[],"refuse":false}','{"stamps":{},"readings":{},"notices":[],"mail":{},"assumed":[],"runners":{"":{"expected":6,"estimate":189600000,"landed":0,"asking":false,"responses":0,"at":1798893722.5518675}},"starting":{},"awaited":[],"parents":{},"processes":[0],"extra_nanos":{},"in_scope":[],"halted":{},"gates":{},"tampering":{},"bloat":{},"inherited_nanos":null,"host_nanos":0,"started_at":1798893722.5518675,"root":"/tmp/old-home","user_priced":false,"billing":"","ended":false,"waiter":0,"rested":false,"seed_nanos":25200000,"seed_model":"claude-sonnet-4-6","awaits_reading":true,"pause_waived":false}','{"/tmp/old-home/.claude/projects/-home-dev-shop/440d86b5-cee6-53d2-9886-2fb8fb6c523f.jsonl":[3036,100000000000.0]}');
INSERT INTO "sessions" VALUES('2c6a07c5-b959-5d6d-8924-082de92600bd','claude','/tmp/old-home/.claude','/home/dev/shop',0.0,NULL,'{}','{}');
INSERT INTO "sessions" VALUES('84865b36-daa9-51a8-936a-99a24788bf1f','claude','/tmp/old-home/.claude','/home/dev/shop',0.0,NULL,'{}','{}');
INSERT INTO "sessions" VALUES('f75162ba-b1f7-590e-ae0d-1a1f497980c4','claude','/tmp/old-home/.claude','/home/dev/shop',0.0,NULL,'{}','{}');
INSERT INTO "sessions" VALUES('4c128810-5b69-573d-9f85-fb89bcbf55aa','claude','/tmp/old-home/.claude','/home/dev/shop',0.0,NULL,'{}','{}');
INSERT INTO "sessions" VALUES('de91e342-1abc-5d97-b1de-39d68e937b97','codex','/tmp/old-home/.codex','/home/dev/shop',0.0,NULL,'{}','{}');
INSERT INTO "sessions" VALUES('f636bff3-71b3-5c91-af1f-99ef6f564d5c','codex','/tmp/old-home/.codex','/home/dev/shop',0.0,NULL,'{}','{}');
INSERT INTO "sessions" VALUES('046d59a4-7184-57ed-8e9e-aa2a1bb25d60','codex','/tmp/old-home/.codex','/home/dev/shop',0.0,NULL,'{}','{}');
INSERT INTO "sessions" VALUES('35821572-de0d-5910-a33d-45145843571f','codex','/tmp/old-home/.codex','/home/dev/shop',0.0,NULL,'{}','{}');
INSERT INTO "sessions" VALUES('c595d4be-c2ca-5bb7-9f77-b9e80b8bead0','codex','/tmp/old-home/.codex','/home/dev/shop',0.0,NULL,'{}','{}');
INSERT INTO "sessions" VALUES('6859b53a-675c-5be4-b543-9078a7b76d88','codex','/tmp/old-home/.codex','/home/dev/shop',0.0,NULL,'{}','{}');
INSERT INTO "sessions" VALUES('5353cc5f-981a-52b9-af53-8a260568c320','codex','/tmp/old-home/.codex','/home/dev/shop',0.0,NULL,'{}','{}');
INSERT INTO "sessions" VALUES('f6112d32-8f92-5d24-85aa-466f9cf387bc','codex','/tmp/old-home/.codex','/home/dev/shop',0.0,NULL,'{}','{}');
INSERT INTO "sessions" VALUES('ad3e86f4-2288-5223-ae2f-e3241b4c4b01','codex','/tmp/old-home/.codex','/home/dev/shop',0.0,NULL,'{}','{}');
INSERT INTO "sessions" VALUES('1018a704-1e67-5ccc-a116-d1b8caf8bbb1','codex','/tmp/old-home/.codex','/home/dev/shop',0.0,NULL,'{}','{}');
INSERT INTO "sessions" VALUES('c6cd002a-3180-5ec0-ba4e-88b968c1430f','codex','/tmp/old-home/.codex','/home/dev/shop',0.0,NULL,'{}','{}');
CREATE TABLE tool_spend (
        agent INTEGER NOT NULL, tool TEXT NOT NULL, nanos INTEGER NOT NULL,
        requests INTEGER NOT NULL, PRIMARY KEY (agent, tool)
    ) WITHOUT ROWID;
INSERT INTO "tool_spend" VALUES(1,'',546300000,6);
INSERT INTO "tool_spend" VALUES(2,'',2700000000,10);
INSERT INTO "tool_spend" VALUES(3,'',120020000,1);
INSERT INTO "tool_spend" VALUES(4,'',13500000,1);
INSERT INTO "tool_spend" VALUES(5,'',57000000,1);
INSERT INTO "tool_spend" VALUES(6,'',115000000,1);
INSERT INTO "tool_spend" VALUES(7,'',184500000,2);
INSERT INTO "tool_spend" VALUES(8,'',208000000,3);
INSERT INTO "tool_spend" VALUES(9,'',210530000,3);
INSERT INTO "tool_spend" VALUES(10,'',209265000,3);
INSERT INTO "tool_spend" VALUES(11,'',69500000,1);
INSERT INTO "tool_spend" VALUES(12,'',184500000,2);
INSERT INTO "tool_spend" VALUES(13,'',60000000,1);
INSERT INTO "tool_spend" VALUES(14,'',301000000,4);
INSERT INTO "tool_spend" VALUES(15,'',369000000,2);
INSERT INTO "tool_spend" VALUES(16,'',369000000,2);
CREATE INDEX requests_by_agent ON requests (agent, at);
CREATE INDEX requests_by_time ON requests (at);
CREATE INDEX requests_assumed ON requests (model) WHERE assumed;
CREATE INDEX audit_decisions ON audit (session) WHERE type != 'spend';
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('audit',18);
COMMIT;
PRAGMA user_version = 2;
