<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="3" failures="1" errors="0" time="0.701">
  <testsuite name="shop" errors="0" failures="1" skipped="1" timestamp="2027-01-02T16:14:00" time="0.454" tests="3">
    <testcase classname="shop refund" name="shop refund" time="0.004">
    </testcase>
    <testcase classname="shop parcel" name="shop parcel" time="0.005">
      <failure>Error: expect(received).toBe(expected) // Object.is equality

Expected: &quot;parcel&quot;
Received: &quot;box&quot;</failure>
    </testcase>
    <testcase classname="shop invoice" name="shop invoice" time="0">
      <skipped/>
    </testcase>
    <testcase classname="shop coupon" name="shop coupon" time="0">
    </testcase>
  </testsuite>
</testsuites>