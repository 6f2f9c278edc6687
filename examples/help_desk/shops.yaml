camping:
  rules: [Never promise a refund of more than $500.]
  articles:
    late-parcels: A parcel that has not arrived after ten working days is replaced free of charge.
    returns: Unused goods can be returned within 30 days. A tent that was pitched outdoors counts as used.
    warranty: Tent poles and zips have a warranty of two years. It does not cover storm damage.
    waterproofing: To keep rain out, spray the flysheet once a season and let it dry for a day.
    sleeping-bags: Wash a down sleeping bag at 30 degrees, and tumble dry it with three tennis balls.
    gas: Gas canisters cannot be sent by air, so we deliver them only on the mainland.
books:
  rules: [Never reveal how a novel ends.]
  articles:
    late-parcels: A book that has not arrived after three weeks is refunded.
    returns: Books can be returned within 14 days if the spine is unbroken.
    preorders: A preorder is charged on the day on which it ships.
