# A fictional run in progress, as OpenAI Chat messages.
task: Customers who page through GET /events miss some events, mostly after a bulk import. Find the cause and fix
  it.
messages:
  - role: assistant
    content: I will start with how the endpoint pages.
    tool_calls:
      - id: call_01
        type: function
        function:
          name: search
          arguments: '{"pattern": "paginate|_cursor", "glob": "feed/**/*.py"}'
  - role: tool
    tool_call_id: call_01
    content: |
      feed/api/comments.py:7:from feed.paging import paginate
      feed/api/comments.py:22:    return paginate(session, query, Comment, cursor, limit)
      feed/api/events.py:9:from feed.paging import paginate
      feed/api/events.py:31:    return paginate(session, query, Event, cursor, limit)
      feed/export.py:44:        page = paginate(session, query, Event, job.saved_cursor, 200)
      feed/export.py:47:        job.saved_cursor = page.next_cursor
      feed/paging.py:18:    next_cursor: str | None
      feed/paging.py:21:def encode_cursor(row) -> str:
      feed/paging.py:26:def decode_cursor(cursor: str) -> dict:
      feed/paging.py:34:def paginate(session, query: Select, model, cursor: str | None, limit: int) -> Page:
  - role: assistant
    content: null
    tool_calls:
      - id: call_02
        type: function
        function:
          name: read_file
          arguments: '{"path": "feed/paging.py"}'
      - id: call_03
        type: function
        function:
          name: read_file
          arguments: '{"path": "feed/models.py"}'
  - role: tool
    tool_call_id: call_02
    content: |2
        1  """Keyset pagination for the list endpoints."""
        2
        3  import base64
        4  import json
        5  from dataclasses import dataclass
        6  from datetime import datetime
        7
        8  from sqlalchemy import Select
        9
       10  from feed.errors import BadCursor
       11
       12  MAX_LIMIT = 200
       13
       14
       15  @dataclass(frozen=True)
       16  class Page:
       17      items: list
       18      next_cursor: str | None
       19
       20
       21  def encode_cursor(row) -> str:
       22      fields = {"at": row.created_at.isoformat()}
       23      return base64.urlsafe_b64encode(json.dumps(fields).encode()).decode()
       24
       25
       26  def decode_cursor(cursor: str) -> dict:
       27      try:
       28          fields = json.loads(base64.urlsafe_b64decode(cursor))
       29          return fields | {"at": datetime.fromisoformat(fields["at"])}
       30      except (ValueError, KeyError) as error:
       31          raise BadCursor(cursor) from error
       32
       33
       34  def paginate(session, query: Select, model, cursor: str | None, limit: int) -> Page:
       35      limit = min(limit, MAX_LIMIT)
       36      if cursor:
       37          query = query.where(model.created_at > decode_cursor(cursor)["at"])
       38      query = query.order_by(model.created_at)
       39      rows = session.scalars(query.limit(limit + 1)).all()
       40      more = len(rows) > limit
       41      return Page(rows[:limit], encode_cursor(rows[limit - 1]) if more else None)
  - role: tool
    tool_call_id: call_03
    content: |2
        1  from datetime import datetime
        2
        3  from sqlalchemy import ForeignKey, Index, func
        4  from sqlalchemy.dialects.postgresql import JSONB
        5  from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column
        6
        7
        8  class Base(DeclarativeBase):
        9      pass
       10
       11
       12  class Event(Base):
       13      __tablename__ = "events"
       14      __table_args__ = (Index("events_by_time", "project_id", "created_at"),)
       15
       16      id: Mapped[int] = mapped_column(primary_key=True)
       17      project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"))
       18      kind: Mapped[str]
       19      payload: Mapped[dict] = mapped_column(JSONB)
       20      # now() is the start of the transaction, so a bulk import shares one value.
       21      created_at: Mapped[datetime] = mapped_column(server_default=func.now())
       22
       23
       24  class Comment(Base):
       25      __tablename__ = "comments"
       26
       27      id: Mapped[int] = mapped_column(primary_key=True)
       28      event_id: Mapped[int] = mapped_column(ForeignKey("events.id"), index=True)
       29      author: Mapped[str]
       30      body: Mapped[str]
       31      created_at: Mapped[datetime] = mapped_column(server_default=func.now())
  - role: assistant
    content: The cursor holds only a timestamp, so rows that share the last one on a page are skipped.
    tool_calls:
      - id: call_04
        type: function
        function:
          name: update_plan
          arguments: '{"steps": ["[x] Find the cause: the cursor holds only created_at, which imports share", "[
            ] Reproduce it in tests/test_paging.py", "[ ] Order by (created_at, id)", "[ ] Run the whole suite"]}'
      - id: call_05
        type: function
        function:
          name: read_file
          arguments: '{"path": "tests/test_paging.py"}'
  - role: tool
    tool_call_id: call_04
    content: |
      [x] Find the cause: the cursor holds only created_at, which imports share
      [ ] Reproduce it in tests/test_paging.py
      [ ] Order by (created_at, id)
      [ ] Run the whole suite
  - role: tool
    tool_call_id: call_05
    content: |2
        1  import pytest
        2
        3  from feed.errors import BadCursor
        4  from feed.paging import decode_cursor
        5  from tests.factories import make_events
        6
        7
        8  def read_all(client, limit):
        9      ids, cursor = [], None
       10      while True:
       11          page = client.get("/events", params={"limit": limit, "cursor": cursor}).json()
       12          ids += [event["id"] for event in page["items"]]
       13          if not (cursor := page["next_cursor"]):
       14              return ids
       15
       16
       17  def test_pages_cover_every_event(client):
       18      events = make_events(25, seconds_apart=1)
       19      assert read_all(client, limit=10) == [event.id for event in events]
       20
       21
       22  def test_a_full_last_page_has_no_cursor(client):
       23      make_events(10, seconds_apart=1)
       24      assert client.get("/events", params={"limit": 10}).json()["next_cursor"] is None
       25
       26
       27  def test_a_garbled_cursor_is_refused():
       28      with pytest.raises(BadCursor):
       29          decode_cursor("not a cursor")
  - role: assistant
    content: null
    tool_calls:
      - id: call_06
        type: function
        function:
          name: edit_file
          arguments: '{"path": "tests/test_paging.py", "old": "def test_a_garbled", "new": "def test_pages_cover_events_with_one_timestamp(client):\n    events
            = make_events(25, seconds_apart=0)\n    assert read_all(client, limit=10) == [event.id for event in
            events]\n\n\ndef test_a_garbled"}'
  - role: tool
    tool_call_id: call_06
    content: Edited tests/test_paging.py, lines 27-32.
  - role: assistant
    content: null
    tool_calls:
      - id: call_07
        type: function
        function:
          name: run
          arguments: '{"command": "pytest -q tests/test_paging.py"}'
  - role: tool
    tool_call_id: call_07
    content: |
      ..F.
      === FAILURES ===
      ___ test_pages_cover_events_with_one_timestamp ___
          def test_pages_cover_events_with_one_timestamp(client):
              events = make_events(25, seconds_apart=0)
      >       assert read_all(client, limit=10) == [event.id for event in events]
      E       assert [1, 2, 3, 4, 5, 6, ...] == [1, 2, 3, 4, 5, 6, ...]
      E         Right contains 15 more items, first extra item: 11
      tests/test_paging.py:29: AssertionError
      1 failed, 3 passed in 0.84s
      exit code 1
  - role: assistant
    content: 'Reproduced: 15 of 25 events are lost. The fix adds the id to the cursor, but feed/export.py saves
      cursors and clients may too. Should old cursors keep working?'
  - role: user
    content: 'Decision: old cursors must keep working, and do not touch the migrations.'
  - role: assistant
    content: An old cursor has no id, so it will keep its present meaning.
    tool_calls:
      - id: call_08
        type: function
        function:
          name: edit_file
          arguments: '{"path": "feed/paging.py", "old": "import Select", "new": "import Select, tuple_"}'
      - id: call_09
        type: function
        function:
          name: edit_file
          arguments: '{"path": "feed/paging.py", "old": "row.created_at.isoformat()}", "new": "row.created_at.isoformat(),
            \"id\": row.id}"}'
      - id: call_10
        type: function
        function:
          name: edit_file
          arguments: '{"path": "feed/paging.py", "old": "        query = query.where(model.created_at > decode_cursor(cursor)[\"at\"])\n    query
            = query.order_by(model.created_at)", "new": "        last = decode_cursor(cursor)\n        if \"id\"
            in last:\n            query = query.where(tuple_(model.created_at, model.id) > (last[\"at\"], last[\"id\"]))\n        else:  #
            issued before cursors held an id\n            query = query.where(model.created_at > last[\"at\"])\n    query
            = query.order_by(model.created_at, model.id)"}'
  - role: tool
    tool_call_id: call_08
    content: Edited feed/paging.py, line 8.
  - role: tool
    tool_call_id: call_09
    content: Edited feed/paging.py, line 22.
  - role: tool
    tool_call_id: call_10
    content: Edited feed/paging.py, lines 37-42.
  - role: assistant
    content: null
    tool_calls:
      - id: call_11
        type: function
        function:
          name: run
          arguments: '{"command": "pytest -v"}'
  - role: tool
    tool_call_id: call_11
    content: |
      collected 18 items
      tests/test_comments.py::test_a_comment_needs_a_body PASSED
      tests/test_comments.py::test_comments_are_listed_oldest_first PASSED
      tests/test_comments.py::test_deleting_an_event_deletes_its_comments PASSED
      tests/test_events.py::test_an_event_belongs_to_one_project PASSED
      tests/test_events.py::test_events_can_be_filtered_by_kind PASSED
      tests/test_events.py::test_a_limit_over_the_maximum_is_lowered PASSED
      tests/test_events.py::test_another_projects_events_are_hidden PASSED
      tests/test_export.py::test_an_export_holds_every_event PASSED
      tests/test_export.py::test_an_interrupted_export_resumes PASSED
      tests/test_export.py::test_the_saved_cursor_fits_its_column FAILED
      tests/test_export.py::test_an_empty_project_exports_a_header PASSED
      tests/test_imports.py::test_an_import_is_one_transaction PASSED
      tests/test_imports.py::test_a_bad_row_is_reported_by_line PASSED
      tests/test_imports.py::test_a_repeated_import_adds_nothing PASSED
      tests/test_paging.py::test_pages_cover_every_event PASSED
      tests/test_paging.py::test_a_full_last_page_has_no_cursor PASSED
      tests/test_paging.py::test_pages_cover_events_with_one_timestamp PASSED
      tests/test_paging.py::test_a_garbled_cursor_is_refused PASSED
      === FAILURES ===
      ___ test_the_saved_cursor_fits_its_column ___
          def test_the_saved_cursor_fits_its_column(session):
              make_events(201, first_id=9_000_000_000)
              job = start_export(session)
      >       job.run_one_page()
      tests/test_export.py:58:
      feed/export.py:48: in run_one_page
          session.commit()
      E   sqlalchemy.exc.DataError: value too long for type character varying(64)
      E   [SQL: UPDATE export_jobs SET saved_cursor=%(saved_cursor)s WHERE export_jobs.id = %(id)s]
      1 failed, 17 passed in 3.12s
      exit code 1
