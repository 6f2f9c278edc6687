# A conversation in progress about a lost tent, a double charge and a leaking pad. All of it is fictional.
customer_id: C-20417

ticket: |
  Order LO-88213. The sleeping pad and the stove came last week but the tent never did, and tracking hasn't moved in
  days. I leave for the Wind River Range on Friday, June 13. My bank also shows the order twice. Can you sort this out?

tools:
  - name: get_order
    description: Read an order, with its items, parcels and payments.
    input_schema:
      type: object
      properties:
        order_id: {type: string}
      required: [order_id]
  - name: track_parcel
    description: List a parcel's carrier scans, oldest first.
    input_schema:
      type: object
      properties:
        tracking_number: {type: string}
      required: [tracking_number]
  - name: check_stock
    description: Show a product's stock and the earliest delivery to a ZIP code.
    input_schema:
      type: object
      properties:
        sku: {type: string}
        zip: {type: string}
      required: [sku, zip]
  - name: resolve_item
    description: Replace or refund one item of an order, or escalate it to a person.
    input_schema:
      type: object
      properties:
        order_id: {type: string}
        sku: {type: string}
        action: {type: string, enum: [replace, refund, escalate]}
        note: {type: string, description: "The reason, and any shipping instructions."}
      required: [order_id, sku, action]

# Search hits for the customer's latest message.
articles:
  - id: pad-leaks
    title: Finding and fixing a leak in a sleeping pad
    score: 0.91
    text: |
      A pad that softens a little overnight may not be leaking: air shrinks as it cools. Top it up before you sleep.
      If it is flat by morning, inflate it fully and brush soapy water over the valve, the seams and then the fabric.

      Bubbles at the valve or along a seam mean a defect, which the warranty covers. Do not glue a valve. Cirrus pads
      made from 2024 on have a valve core that unscrews, and we send a new core free of charge.

      Bubbles in the fabric mean a puncture. Dry the spot, clean it with alcohol, and press on a patch from the kit in
      the stuff sack. Wait ten minutes before you inflate the pad.
  - id: warranty-claims
    title: Making a warranty claim
    score: 0.84
    text: |
      Our warranty covers faults in materials and workmanship. You need the order number, but not the packaging or a
      paper receipt. Gifts are covered too, if you can tell us who placed the order.

      A fault found within 30 days of delivery counts as damaged on arrival. You choose between a replacement and a
      full refund, and we pay the shipping. A leaking valve or an open seam on a new sleeping pad is such a fault.

      After 30 days we repair first. Repairs are done in our Reno workshop and take two to three weeks in summer.
      Wash the item before you send it, as the workshop returns dirty gear unrepaired.

      If a product is no longer made and cannot be repaired, we offer its closest successor or store credit for the
      price that you paid. Clearance items carry the same warranty as any other.

      The warranty does not cover damage by animals, campfires or airlines, or the fading and weakening that come from
      long weeks in the sun. The workshop mends most of these for a fee, and quotes before it starts.
  - id: changing-a-shipment
    title: Adding to a shipment or changing its address
    score: 0.72
    text: |
      Until a parcel is packed, we can add an item from the same warehouse or change the address. Overnight parcels
      are packed from 1 p.m. Pacific time, and leave at 3 p.m.

      After that, an added item travels as a parcel of its own, and only the carrier can change the address. A change
      made by the carrier usually delays delivery by a day.

      Fuel canisters and bear spray go by ground only, and cannot join an overnight parcel.
  - id: pending-charges
    title: Why you may see two charges
    score: 0.48
    text: |
      We authorize your card when you order, and charge it when the first parcel ships. Some banks list both for a few
      days. The one marked as pending disappears within seven days, and we never receive that money.
  - id: choosing-a-pad
    title: Choosing a sleeping pad
    score: 0.35
    text: |
      R-value measures how well a pad insulates you from the ground. Choose 2 or more for summer, 4 for nights near
      freezing, and 6 for snow. Values add up, so a foam pad under an air pad gives both warmth and a backup.
      Side sleepers are usually comfortable on three inches or more.

# Anthropic messages, as the SDK takes them.
messages:
  - role: assistant
    content:
      - {type: text, text: I'm sorry about the tent. Let me look at the order.}
      - {type: tool_use, id: toolu_01, name: get_order, input: {order_id: LO-88213}}
  - role: user
    content:
      - type: tool_result
        tool_use_id: toolu_01
        content: |
          {"order_id": "LO-88213", "placed": "2025-06-02", "ship_to": "418 Alder St, Apt 3, Boise, ID 83702",
           "items": [
            {"sku": "TENT-RIDGE2-GRN", "name": "Ridgeline 2 tent", "paid": 329.00, "parcel": "PX4471902238"},
            {"sku": "PAD-CIRRUS-REG", "name": "Cirrus sleeping pad", "paid": 119.00, "parcel": "PX4471902245"},
            {"sku": "STOVE-EMBER", "name": "Ember stove", "paid": 54.00, "parcel": "PX4471902245"}],
           "parcels": [
            {"tracking_number": "PX4471902238", "from": "CMH", "status": "in_transit"},
            {"tracking_number": "PX4471902245", "from": "RNO", "status": "delivered", "on": "2025-06-05"}],
           "payments": [
            {"id": "pay_71c0", "card": "4412", "amount": 502.00, "state": "authorized", "lapses": "2025-06-11"},
            {"id": "pay_71d9", "card": "4412", "amount": 502.00, "state": "captured"}]}
  - role: assistant
    content:
      - {type: tool_use, id: toolu_02, name: track_parcel, input: {tracking_number: PX4471902238}}
  - role: user
    content:
      - type: tool_result
        tool_use_id: toolu_02
        content: |
          Parcel PX4471902238, ground, 5.4 lb, signature required
          2025-06-02 16:10  Columbus, OH      Label created
          2025-06-03 09:42  Columbus, OH      Picked up from shipper
          2025-06-03 13:05  Grove City, OH    Arrived at origin depot
          2025-06-03 21:30  Grove City, OH    Departed origin depot
          2025-06-04 04:18  Hodgkins, IL      Arrived at sorting hub
          2025-06-04 07:51  Hodgkins, IL      Missed connection, rescheduled
          2025-06-04 19:26  Hodgkins, IL      Departed sorting hub
          2025-06-05 05:03  Omaha, NE         Arrived at transfer point
          2025-06-05 06:40  Omaha, NE         Delayed by severe weather
          2025-06-05 15:12  Omaha, NE         Departed transfer point
          2025-06-06 02:47  Commerce City, CO Arrived at sorting hub
          2025-06-06 03:20  Commerce City, CO Exception: label unreadable
          2025-06-06 08:55  Commerce City, CO Moved to manual sorting
          No scans in the 4 days since. Estimated delivery: unavailable.
  - role: assistant
    content: >-
      Your order left as two parcels. The one with the tent lost its label near Denver on June 6 and has not been
      scanned since, so I am treating it as lost. I can send another tent or refund the $329.00. Which would you like?
  - role: user
    content: >-
      Another tent, please. But don't send anything to my apartment, I'm staying with my sister until the trip:
      92 Juniper Lane, Lander, WY 82520.
  - role: assistant
    content:
      - {type: tool_use, id: toolu_03, name: check_stock, input: {sku: TENT-RIDGE2-GRN, zip: "82520"}}
      - {type: tool_use, id: toolu_04, name: check_stock, input: {sku: TENT-RIDGE2-ORG, zip: "82520"}}
  - role: user
    content:
      - type: tool_result
        tool_use_id: toolu_03
        content: |
          {"sku": "TENT-RIDGE2-GRN", "color": "green", "stock": {"RNO": 0, "CMH": 0}, "backorder_until": "2025-06-24",
           "earliest_delivery": {"ground": "2025-06-30", "overnight": "2025-06-25"}}
      - type: tool_result
        tool_use_id: toolu_04
        content: |
          {"sku": "TENT-RIDGE2-ORG", "color": "orange", "stock": {"RNO": 14, "CMH": 6}, "backorder_until": null,
           "earliest_delivery": {"ground": "2025-06-16", "overnight": "2025-06-12"}}
  - role: assistant
    content: >-
      Green is sold out until June 24, but the same tent in orange can reach Lander on Thursday, June 12. Shall I send
      it to 92 Juniper Lane by overnight shipping, at no charge?
  - role: user
    content: Orange is fine, go ahead. And the double charge? That's $502 I need for the trip.
  - role: assistant
    content:
      - type: tool_use
        id: toolu_05
        name: resolve_item
        input:
          order_id: LO-88213
          sku: TENT-RIDGE2-GRN
          action: replace
          note: Lost in transit. Send TENT-RIDGE2-ORG overnight to 92 Juniper Lane, Lander, WY 82520.
  - role: user
    content:
      - type: tool_result
        tool_use_id: toolu_05
        content: |
          {"reference": "RPL-30952", "sku": "TENT-RIDGE2-ORG", "from": "RNO", "service": "overnight", "charge": 0.00,
           "tracking_number": "PX4471938810", "status": "not_packed", "ships": "2025-06-11", "arrives": "2025-06-12"}
  - role: assistant
    content: >-
      The tent arrives on Thursday, June 12, under reference RPL-30952. You were charged only once: the second $502.00
      on your card ending in 4412 is an authorization, and it lapses tomorrow, June 11.
  - role: user
    content: >-
      Good, thanks. Could you check the other box too? It looked like it had been through a lot, and one corner was
      crushed and taped over.
  - role: assistant
    content:
      - {type: tool_use, id: toolu_06, name: track_parcel, input: {tracking_number: PX4471902245}}
  - role: user
    content:
      - type: tool_result
        tool_use_id: toolu_06
        content: |
          Parcel PX4471902245, ground, 2.1 lb, signature required
          2025-06-02 14:02  Reno, NV        Label created
          2025-06-02 15:15  Reno, NV        Picked up from shipper
          2025-06-02 18:44  Sparks, NV      Arrived at origin depot
          2025-06-02 23:09  Sparks, NV      Departed origin depot
          2025-06-03 03:31  Winnemucca, NV  In transit
          2025-06-03 10:58  Salt Lake, UT   Arrived at sorting hub
          2025-06-03 12:20  Salt Lake, UT   Exception: carton damaged on conveyor
          2025-06-03 16:47  Salt Lake, UT   Contents inspected, carton resealed
          2025-06-03 22:05  Salt Lake, UT   Departed sorting hub
          2025-06-04 01:52  Twin Falls, ID  In transit
          2025-06-04 05:36  Boise, ID       Arrived at local depot
          2025-06-04 08:10  Boise, ID       Out for delivery
          2025-06-04 14:27  Boise, ID       Delivery attempted, nobody to sign
          2025-06-04 18:49  Boise, ID       Returned to local depot
          2025-06-05 08:02  Boise, ID       Out for delivery
          2025-06-05 11:41  Boise, ID       Delivered, signed for by the recipient
  - role: assistant
    content: >-
      The carrier damaged that box on June 3 and resealed it. Please test the pad and the stove before you leave, and
      try the stove outdoors.
  - role: user
    content: >-
      The stove is fine, but the sleeping pad has a leak. It goes flat in an hour and I can hear the valve hiss. Is that
      under warranty, and can a new pad go in the shipment with the tent?
