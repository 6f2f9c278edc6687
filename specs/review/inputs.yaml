# A fictional pull request, with several faults for the reviewer to find.
title: Credit unused days when a subscription is downgraded
description: |
  Customers who downgrade mid-period lose what they paid for the larger plan. This credits the unused days, and the
  next invoice uses up the credit.
languages: [python, sql]

diff: |
  --- a/billing/plans.py
  +++ b/billing/plans.py
  @@ -1,10 +1,25 @@
  +from datetime import datetime
  +
   from billing.errors import PlanUnavailable
   from billing.events import publish


  -def change_plan(db, subscription, plan):
  +def unused_credit(subscription, plan, now=datetime.now()):
  +    days_left = (subscription.period_end - now).days
  +    difference = subscription.plan.price_cents - plan.price_cents
  +    return round(difference / 30 * days_left)
  +
  +
  +def change_plan(db, subscription, plan, reason):
       if not plan.is_available:
           raise PlanUnavailable(plan.code)
  +    credit = unused_credit(subscription, plan)
  +    if credit:
  +        db.execute(
  +            "INSERT INTO credits (account_id, amount_cents, reason) "
  +            f"VALUES ({subscription.account_id}, {credit}, '{reason}')"
  +        )
       subscription.plan = plan
       db.save(subscription)
       publish("plan_changed", subscription_id=subscription.id)
  --- a/billing/invoices.py
  +++ b/billing/invoices.py
  @@ -41,5 +41,11 @@ def issue_invoice(db, subscription, now):
       lines = [plan_line(subscription), *usage_lines(db, subscription)]
       total_cents = sum(line.amount_cents for line in lines)
  +    credit_cents = db.scalar(
  +        "SELECT SUM(amount_cents) FROM credits WHERE account_id = %s AND NOT is_used",
  +        [subscription.account_id],
  +    )
  +    total_cents = max(total_cents - credit_cents, 0)
  +    db.execute("UPDATE credits SET is_used = true WHERE account_id = %s", [subscription.account_id])
       invoice = Invoice(subscription.account_id, lines, total_cents, issued_at=now)
       db.save(invoice)
       return invoice
  --- /dev/null
  +++ b/migrations/0087_track_used_credits.sql
  @@ -0,0 +1,2 @@
  +ALTER TABLE credits ADD COLUMN is_used boolean NOT NULL;
  +CREATE INDEX credits_unused ON credits (account_id) WHERE NOT is_used;

# Most relevant first.
related_files:
  - path: billing/api/subscriptions.py
    relation: calls change_plan
    code: |
      @router.post("/subscriptions/{subscription_id}/plan")
      def post_plan(subscription_id: int, body: PlanChange, account=Depends(current_account), db=Depends(transaction)):
          subscription = db.get(Subscription, id=subscription_id, account_id=account.id)
          if subscription is None:
              raise HTTPException(404, "No such subscription")
          plan = db.get(Plan, code=body.plan_code, currency=account.currency)
          if plan is None:
              raise HTTPException(422, f"No plan {body.plan_code} in {account.currency}")
          change_plan(db, subscription, plan)
          return SubscriptionView.of(subscription)
  - path: billing/periods.py
    relation: computes period_end
    code: |
      @dataclass(frozen=True)
      class Period:
          """From start, included, to end, excluded. Both are in UTC."""

          start: datetime
          end: datetime

          def share_left(self, now: datetime) -> Fraction:
              if now.tzinfo is None:
                  raise ValueError("now needs a time zone")
              second = timedelta(seconds=1)
              left = min(max(self.end - now, timedelta()), self.end - self.start)
              return Fraction(left // second, (self.end - self.start) // second)


      def months_after(anchor: datetime, months: int) -> datetime:
          year, month = divmod(anchor.year * 12 + anchor.month - 1 + months, 12)
          day = min(anchor.day, monthrange(year, month + 1)[1])
          return anchor.replace(year=year, month=month + 1, day=day)


      def nth_period(anchor: datetime, n: int, months: int) -> Period:
          """Plans run for 1 or 12 months."""
          return Period(months_after(anchor, n * months), months_after(anchor, (n + 1) * months))
  - path: migrations/0052_credits.sql
    relation: defines the credits table
    code: |
      -- Goodwill credits, which support staff grant and finance applies by hand.
      CREATE TABLE credits (
          id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
          account_id   bigint NOT NULL REFERENCES accounts,
          amount_cents integer NOT NULL CHECK (amount_cents > 0),
          reason       text NOT NULL,
          created_at   timestamptz NOT NULL DEFAULT now()
      );
  - path: billing/jobs/renew.py
    relation: calls issue_invoice
    code: |
      @job(queue="renewals", retries=5, concurrency=8)
      def renew(subscription_id: int, period_number: int) -> None:
          with transaction() as db:
              subscription = db.get_for_update(Subscription, id=subscription_id)
              if subscription.period_number >= period_number:
                  return  # an earlier attempt succeeded
              subscription.advance_to(period_number)
              db.save(subscription)
              invoice = issue_invoice(db, subscription, now=clock.now())
          collect.enqueue(invoice.id)


      @job(schedule="*/10 * * * *")
      def find_due() -> None:
          with transaction() as db:
              due = db.rows(
                  "SELECT id, period_number FROM subscriptions WHERE period_end <= %s AND cancelled_at IS NULL",
                  [clock.now()],
              )
          for subscription_id, period_number in due:
              renew.enqueue(subscription_id, period_number + 1)


      @job(queue="payments", retries=3)
      def collect(invoice_id: int) -> None:
          with transaction() as db:
              invoice = db.get(Invoice, id=invoice_id)
          result = gateway.charge(invoice.account_id, invoice.total_cents, idempotency_key=f"invoice-{invoice.id}")
          with transaction() as db:
              db.save(Payment.of(invoice, result))
  - path: tests/test_plans.py
    relation: tests change_plan
    code: |
      def test_changing_plan_keeps_the_period(db):
          subscription = make_subscription(plan=make_plan(price_cents=4900))
          period_end = subscription.period_end
          change_plan(db, subscription, make_plan(price_cents=1900))
          assert subscription.period_end == period_end


      def test_a_retired_plan_is_refused(db):
          with pytest.raises(PlanUnavailable):
              change_plan(db, make_subscription(), make_plan(is_available=False))
