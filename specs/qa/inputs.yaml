# Hits from a search of a fictional handbook. One page was indexed twice.
question: >-
  A bad migration deleted rows from the orders database two hours ago. How do I restore them, how long will the
  restore take, and who has to approve it?

documents:
  - id: point-in-time-restore
    title: Restoring a database to a point in time
    source: handbook/databases/restore.md
    score: 0.93
    text: &restore |
      Updated March 2025. Any production database can be restored to any second in the last 14 days. A restore always
      creates a new instance, and never overwrites the running one.

      1. Find the time of the first bad write. For a migration, `dbctl migrations orders` lists start times in UTC.
      2. Run `dbctl restore orders --at <time> --name orders-recovery`, with a time one minute before that write.
      3. Wait until `dbctl status orders-recovery` shows `ready`.
      4. Check that the missing data is there, using `dbctl shell orders-recovery --read-only`.

      If only some rows were lost, copy them back as described in "Repairing production data". Do not switch traffic to
      the restored instance: that discards every write made since the restore point.

      A recovery instance holds customer data, and is deleted after 72 hours unless you extend it.
  - id: wiki-restore
    title: Restoring a database to a point in time
    source: wiki/imported/restore
    score: 0.92
    text: *restore
  - id: repairing-data
    title: Repairing production data
    source: handbook/databases/repair.md
    score: 0.88
    text: |
      Updated April 2025. Creating a recovery instance needs no approval. Writing to production by hand needs approval
      from the on-call database engineer and from the team that owns the data. For orders and payments, the incident
      commander must approve too. Record the approvals in the incident's channel.

      First stop whatever caused the damage, or it may undo the repair. Pause migrations with `deployctl freeze <service>`.

      Copy rows with `dbctl copy --from <recovery> --to <database> --table <table> --missing-only`. It prints a row
      count and changes nothing until you add `--apply`. Copy parent tables before the tables that refer to them.

      Copied rows publish no events, so ask the owners of search and reporting to reindex the affected range.
  - id: restore-drill
    title: Results of the May 2025 restore drill
    source: handbook/drills/2025-05.md
    score: 0.81
    text: |
      The drill ran on May 14 with two engineers who had never done a restore. They worked from the handbook alone,
      while the database team watched and kept time.

      The accounts database, at 90 GB, was ready in 11 minutes. The catalog, at 240 GB, took 19 minutes. Neither needed
      any step that the handbook does not describe.

      The orders database, at 1.4 TB, took 52 minutes to restore: 38 to load the nightly snapshot and 14 to replay the
      log. Snapshots are taken at 02:00 UTC, so a restore point late in the day can take up to 25 minutes longer.

      One engineer gave the time in the local zone, and got an instance from after the simulated fault. The tool now
      refuses a time that has no zone.

      The reporting warehouse was not part of the drill. It is rebuilt from its sources, which last took nine hours.

      The first queries on a restored instance were slow, because storage is loaded on first use. Copying 200,000 rows
      of orders from the restore took a further 6 minutes.

      Two follow-ups remain open. The storage quota in the standby region allows only one large recovery instance at a
      time, and the status command shows no progress while the log is replayed.

      The next drill is in November, and will cover the loss of a whole region. Teams that want their own service
      included should tell the database team by the end of September.
  - id: incident-levels
    title: Declaring an incident
    source: handbook/incidents/levels.md
    score: 0.66
    text: |
      Anyone may declare an incident, and nobody is blamed for a false alarm. Run `/incident new` in chat, which opens a
      channel and pages the incident commander.

      Level 1 means that customers cannot order, or that customer data is lost or exposed. Level 2 means that a main
      feature is slow or failing for some customers. Level 3 is a fault with a workaround.

      At level 1 the commander updates the status page every 30 minutes. Levels 1 and 2 need a written review within
      five working days.
  - id: migrations
    title: Writing safe migrations
    source: handbook/databases/migrations.md
    score: 0.61
    text: |
      A migration changes the schema, and a backfill changes data. Keep them apart: backfills run in batches and can be
      paused, whereas a migration holds its locks until it ends.

      Rolling back a release does not roll back its migration, and a down migration cannot bring back deleted rows.
      Before you delete data, copy it to an archive table and keep that for 30 days.
  - id: replicas
    title: Read replicas and failover
    source: handbook/databases/replicas.md
    score: 0.47
    text: |
      Each database has a standby in another zone and up to three read replicas. Failover is automatic and takes about
      40 seconds. Replicas are not backups: a delete reaches them within a second.
  - id: log-retention
    title: How long logs are kept
    source: handbook/observability/retention.md
    score: 0.29
    text: |
      Application logs can be searched for 30 days, and stay in the archive for a year. Restoring a day from the archive
      takes about four hours. Audit logs are kept for seven years, and reading them needs the security team's approval.
